# callboard run "I was charged twice for order 1042" --team examples/triage.yaml
name: triage
roles:
  - name: Dispatcher
    actions:
      - name: Route
        tools: send_message
        send_to: <none>
        prompt: |
          Pass this ticket on, whole, in one message. Money, security and complaints go to Supervisor; the rest to Agent.
          {{ idea }}
  - name: Supervisor
    watch: []
    actions:
      - name: Rule
        send_to: Agent
        human: "What shall we tell this customer? {{ news[0].content }}"
  - name: Agent
    watch: []
    constraints: Be brief and kind, and promise nothing that you were not told to
    actions:
      - name: Answer
        send_to: <none>
        prompt: |
          Reply to this customer: {{ idea }}
          {% for ruling in news | caused_by('Rule') %}Your supervisor says: {{ ruling.content }}{% endfor %}
