# The stages that a search may put after a team's answer. Each is sent that answer, and publishes its own.
# A role's `goal` is what the optimiser is told of it, and INSTRUCTION stands for the optimiser's words.
roles:
  - name: revise
    goal: rewrites the answer, as the instruction says
    actions:
      - name: Revise
        prompt: |
          {{ idea }}

          A draft of the answer:
          {{ news[-1].content }}

          INSTRUCTION
          Give only the final answer, in the form that is asked for.
  - name: review
    goal: looks for faults as the instruction says, and then mends them
    actions:
      - name: Review
        prompt: |
          {{ idea }}

          A draft of the answer:
          {{ news[-1].content }}

          INSTRUCTION
          Review the draft. Say briefly what is wrong with it, if anything is.
      - name: Mend
        prompt: |
          {{ idea }}

          A draft of the answer:
          {{ news[-1].content }}

          A review of it:
          {{ history[-1].content }}

          Give only the final answer, in the form that is asked for.
  - name: ensemble
    goal: answers twice more as the instruction says, and keeps the answer that agrees best with the others
    actions:
      - name: Sample
        for_each: range(2)
        temperature: 0.8
        prompt: |
          {{ idea }}

          INSTRUCTION
      - name: Vote
        output: {type: object, required: [best], additionalProperties: false, properties: {best: {enum: [1, 2, 3]}}}
        prompt: |
          {{ idea }}
          {% for answer in [news[-1].content] + history[-1].data | list %}
          Answer {{ loop.index }}: {{ answer }}
          {% endfor %}
          Which answer agrees best with the others?
      - name: Keep
        reply: "{{ ([news[-1].content] + history[-2].data | list)[history[-1].data.best - 1] }}"
  - name: test
    goal: writes tests for an answer that is Python, runs them, and repairs it if they fail
    actions:
      - {name: Save, reply: "{{ news[-1].content | code('solution.py') }}", file: solution.py}
      - name: WriteTests
        file: checks.py
        prompt: |
          {{ idea }}

          INSTRUCTION
          Write a few `assert` statements that test an answer to that. What it defines is there already, so define and import none of it.
      - name: Test
        run: [python3, -c, "exec(open('solution.py').read()); exec(compile(open('checks.py').read(), 'checks.py', 'exec'))"]
        timeout_s: 10
      - name: Repair
        when: history[-1].data.exit_code != 0
        file: solution.py
        prompt: |
          {{ idea }}

          This answer to it failed a test:
          {{ history[-3].content }}
          {{ history[-1].content[-600:] }}

          Write it again, rightly.
      - {name: Keep, reply: "{{ (history | caused_by('Save', 'Repair'))[-1].content }}"}
  - name: program
    goal: writes a Python program that prints the answer, and runs it
    actions:
      - name: WriteProgram
        file: program.py
        prompt: |
          {{ idea }}

          INSTRUCTION
          Write a Python program that works that out, and prints only the answer.
      - {name: Run, run: [python3, program.py], timeout_s: 30}
      - name: Keep
        reply: "{{ history[-1].data.stdout | trim if history[-1].data.exit_code == 0 and history[-1].data.stdout else news[-1].content }}"
