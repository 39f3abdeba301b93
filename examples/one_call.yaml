# Completes a Python function in one call: callboard eval examples/one_call.yaml HumanEval.jsonl.gz --scorer humaneval
name: one call
roles:
  - name: Programmer
    actions:
      - name: Write
        file: solution.py
        max_tokens: 500
        temperature: 0
        send_to: <none>
        prompt: |
          Complete this Python function. Give the whole of it, with its imports.

          {{ idea }}
