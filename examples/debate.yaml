name: debate
rounds: 4
roles:
  - name: Proposer
    goal: Win the audience
    constraints: At most 60 words
    watch: [UserRequirement, Rebut]
    actions:
      - name: Argue
        prompt: |
          Argue that {{ idea }}.
          {% if round > 1 %}Answer this objection: {{ news[0].content }}{% endif %}
  - name: Opponent
    goal: Find the flaw
    constraints: At most 60 words
    watch: Argue
    actions:
      - name: Rebut
        prompt: "Rebut this: {{ news[0].content }}"
