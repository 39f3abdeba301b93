# Atom of Thoughts. Each round splits the question into a graph of parts, answers the independent ones at once, and
# contracts the rest into a simpler question, which the next round takes up with nothing else to remember.
name: atom
roles:
  - name: Reasoner
    goal: Answer rightly
    react: by_order
    actions:
      - name: Attempt
        max_tokens: 2000
        send_to: <none>
        prompt: |
          {{ news[-1].content }}

          Reason briefly, and end with the answer.
      - name: Split
        when: >-   # the depth limit, for each question that the user puts
          history | caused_by('Contract')
          | selectattr('round', 'gt', history | caused_by('UserRequirement') | map(attribute='round') | max | default(0))
          | list | length < 3
        max_tokens: 2000
        send_to: <none>
        output:
          type: object
          required: [parts]
          additionalProperties: false
          properties:
            parts:
              type: array
              minItems: 1
              maxItems: 8
              items:
                type: object
                required: [question, needs]
                additionalProperties: false
                properties:
                  question: {type: string, minLength: 1}
                  needs: {type: array, maxItems: 7, items: {type: integer, minimum: 1, maximum: 8}}
        prompt: |
          {{ news[-1].content }}

          Do not answer that. Split it into the smaller questions that lead to its answer, which are numbered from 1. For each, say
          which others it needs the answers of. If it takes only one step, give it as the only part.
      - name: Solve
        when: history[-1].cause_by == 'Split' and history[-1].data.parts | length > 1 and history[-1].data.parts | rejectattr('needs') | list
        for_each: history[-1].data.parts | rejectattr('needs') | map(attribute='question') | list
        max_tokens: 1000
        send_to: <none>
        prompt: |
          For context: {{ news[-1].content }}

          Answer only this, in one sentence that stands by itself: {{ item }}
      - name: Contract
        when: history[-1].cause_by == 'Solve'
        max_tokens: 2000
        send_to: <self>
        prompt: |
          The question: {{ news[-1].content }}

          This is now known:
          {{ history[-1].content }}

          This is still open:
          {% for part in history[-2].data.parts if part.needs %}{{ part.question }}
          {% endfor %}
          Write one simpler question that has the same answer, states what is known as given, and needs nothing else. Do not answer it.
      - name: Conclude
        when: history[-1].cause_by != 'Contract'
        max_tokens: 2000
        send_to: <none>
        prompt: |
          {% set asked = history | caused_by('UserRequirement') | last | default({'round': 0, 'content': idea}) -%}
          {% for attempt in history | caused_by('Attempt') if attempt.round > asked.round %}Attempt {{ loop.index }}: {{ attempt.content }}

          {% endfor %}Those are attempts at this question, in simpler and simpler forms. Weigh them, and give only the answer, as it asks.

          {{ asked.content }}
