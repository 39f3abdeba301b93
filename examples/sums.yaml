# A team to measure and improve on sums.csv, whose rows a script made up:
#   callboard optimize team examples/sums.yaml examples/sums.csv --scorer numeric
name: sums
roles:
  - name: Solver
    actions:
      - {name: Solve, prompt: "Answer with a number alone. {{ idea }}", max_tokens: 120, temperature: 0, send_to: <none>}
