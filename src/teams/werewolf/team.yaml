# Seven players and a moderator. The rules are the world's code, and the cards are dealt by its seed.
#   callboard run --team werewolf --seed 7
#   callboard run --team werewolf --seat Ada     # you play Ada
name: werewolf
world: {name: werewolf, role: Moderator}
roles:
  - &player
    name: Ada
    profile: a player of Werewolf
    goal: Win for your side
    react: by_order
    actions:
      - name: Reflect
        when: view is defined
        max_tokens: 400
        prompt: |
          {{ view.text }}
          {% for earlier in history | caused_by('Reflect') | recent(1) %}
          You last thought: {{ earlier.content }}
          {% endfor %}
          Do not answer that yet. In two sentences that nobody else will read, say whom you trust, whom you suspect, and why.
      - name: Move
        max_tokens: 400
        send_to: Moderator
        prompt: |
          You have thought, in private: {{ history[-1].content }}

          {{ view.text }}
  - {<<: *player, name: Bram}
  - {<<: *player, name: Cleo}
  - {<<: *player, name: Dov}
  - {<<: *player, name: Esme}
  - {<<: *player, name: Finn}
  - {<<: *player, name: Gita}
