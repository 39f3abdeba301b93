# The same as one_call.yaml, after which the examples in the function's own docstring are run, and a failure is repaired.
name: write, test, repair
roles:
  - name: Programmer
    actions:
      - name: Write
        file: solution.py
        max_tokens: 500
        temperature: 0
        send_to: Tester
        prompt: |
          Complete this Python function. Give the whole of it, with its imports.

          {{ idea }}
  - name: Tester
    watch: []
    react: by_order
    actions:
      - {name: Lay out, reply: "{{ idea }}", file: task.py}
      - name: Test
        timeout_s: 10
        send_to: <none>
        run:
          - python3
          - -c
          - |
            import doctest, re, sys
            task, names = open("task.py").read(), {}
            exec(task + "\n" + open("solution.py").read(), names)
            examples = re.sub(r'"""|\'\'\'', "\n\n", task)
            test = doctest.DocTestParser().get_doctest(examples, names, "examples", None, 0)
            sys.exit(doctest.DocTestRunner(optionflags=doctest.REPORT_ONLY_FIRST_FAILURE).run(test).failed > 0)
      - {name: Pass, when: "history[-1].data.exit_code == 0", reply: "{{ news[0].content }}", send_to: <none>}
      - name: Repair
        when: history[-1].cause_by == 'Test'
        file: solution.py
        max_tokens: 500
        temperature: 0
        send_to: <none>
        prompt: |
          {{ idea }}

          This attempt at that function is wrong:
          {{ news[0].content }}
          {{ history[-1].content[-500:] }}

          Write the whole function again, in another way.
