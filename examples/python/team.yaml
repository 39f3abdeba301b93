# A role in YAML and one in Python, which `critic.py` serves.
name: verse
roles:
  - name: Poet
    actions:
      - {name: Write, prompt: "Write a haiku on {{ idea }}", file: haiku.txt, max_tokens: 200}
  - name: Critic
    watch: Write
    actions:
      - {name: Judge, uses: python/judge, max_tokens: 200, send_to: <none>}
