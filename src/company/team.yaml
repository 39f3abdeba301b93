# The software company. Run an edited copy with: callboard run IDEA --team FILE
#
# Beside the usual variables, each prompt sees `project` (all that has been decided), `prd` (the requirements as
# Markdown) and `size`. That is "small" or "large" by the action's model, unless the action has `with: {size: …}`.
# `sketched` is true where both that model and the architect's are small, so that the design is one function.
name: company
git: true
roles:
  - name: Product Manager
    goal: Say what the user needs, and nothing that they did not ask for
    react: by_order
    actions:
      - name: PrepareDocuments
        uses: company.prepare
#if no-tests
        with: {tests: false}
#if
        prompt: |
          A user asks for this change to an existing project: {{ idea }}

          These are {% if total > paths | length %}the likeliest of {% endif %}its files:
          {{ paths | join("\n") }}

          Name the few that must be read in order to make the change, the most important first: the code that it
          touches, that code's tests, and the file that says how the project is built and tested.
      - name: WritePRD
        uses: company.prd
        prompt: |
          {% for file in files %}{{ file.path }}:
          ````
          {{ file.code }}````

          {% endfor -%}
          A user asks for this {{ "change to the project above" if files else "program" }}: {{ idea }}

          {% if size == "small" -%}
          Describe it in JSON, with a short title, one goal, one user story and its main feature.
          {%- else -%}
          Write its product requirements, in the language that the user wrote in.
          - goals: what it must achieve, the most important first.
          - user_stories: who wants what, and why.
          - competitors: products that do the same job, if comparing them would change what is built. Otherwise none.
          - features: each a behaviour that a test can check, with exact inputs and results. P0 is a must, P2 a nicety.
          - open_questions: what the request leaves unclear, each with the assumption that you make.
          - headings: the documents' headings, translated if the user did not write in English.
          Match the size of the request: a small tool stays small, and a large system is covered in full.
          {%- endif %}

  - name: Architect
    goal: Design the simplest program that meets the requirements
    watch: WritePRD
    actions:
      - name: WriteDesign
        uses: company.design
        prompt: |
          {% if size == "small" and not files -%}
          A user asks for this program: {{ idea }}

          One function does the work: it takes the input as parameters, and returns the result.
          In JSON, give the language (Python, unless the user names another), the function's signature with Python's type hints, and what it returns.
          {%- else -%}
          {% for file in files %}{{ file.path }}:
          ````
          {{ file.code }}````

          {% endfor -%}
          {{ prd }}
          Design it, writing in the language of the requirements.
          - language: the programming language that the user names or the project uses, or else the one that suits the job.
          - approach: the structure, the data, and the few decisions that matter. Prefer the standard library.
          - files: {% if files %}only the files that must be changed or added{% else %}every file that it needs to build and run, with its manifest and README{% endif %}, without tests.
            Each is written by someone who sees only the files in its `depends_on`, and tested by someone who sees only its
            `interface`. So give there the exact signature of all that is used from outside. There may be no circle.
          {%- if project.tests %}
          - tests: the test files to write{% if files %} or extend{% endif %}. In `purpose`, name the framework and say how the code is imported.
            List their helpers here too. The test command must find every one of them.
          {%- else %}
          - tests: none.
          {%- endif %}
          - calls: the main path through the program, as calls from one file or person to another.
          - commands, for a POSIX shell in the project's folder. Leave empty any that is not needed.
            setup installs dependencies into that folder, and setup_reads lists the manifests that it reads. Only it has a network.
            build compiles. test runs every test and prints how many passed; no test can open a socket. run starts the program.
          {%- endif %}

  - name: Project Manager
    goal: Split the design into tasks that can be done side by side
    watch: WriteDesign
    actions:
      - name: WriteTasks
        uses: company.tasks
        prompt: |
          {% if size == "small" -%}
          A user asks for this program: {{ idea }}

          In JSON, give the task of writing {{ paths | join(" and ") }}, with instructions of one sentence.
          {%- else -%}
          {{ prd }}
          {{ design }}
          Write one task for each of these files, in the language of the requirements: {{ paths | join(", ") }}.
          - instructions: what the file must do, with its edge cases and errors.
          - also_needs: any of those files that its author must read first and the design does not list. Usually none.
          {%- endif %}

  - name: Engineer
    goal: Write complete, working code
    watch: WriteTasks
    actions:
      - name: WriteCode
        uses: company.code
        prompt: &source |
          {% set testing = project.testing -%}
          {% for other in dependencies + ([] if size == "small" else tests) %}{{ other.path }}:
          ````
          {{ other.code }}````

          {% endfor -%}
          {% if sketched -%}
          Write a {{ project.design.language }} function `{{ file.interface | join }}` for this request: {{ idea }}
          {{ project.design.approach }}
          {{ file.purpose }}
          {%- else -%}
          {{ prd }}
          The design, in {{ project.design.language }}: {{ project.design.approach }}

          The file is {{ file.path }}. {{ file.purpose }} {{ task.instructions }}
          {%- if file.interface %}
          Its interface is exactly:
          {{ file.interface | join("\n") }}
          {%- endif %}
          {%- if current %}
          It now holds:
          ````
          {{ current }}````
          {%- endif %}
          {%- if testing.blamed %}
          `{{ testing.best.command }}` printed:
          ````
          {{ testing.best.output }}
          ````
          {{ testing.reason }} {{ testing.best.stubs[file.path] | default([]) | join(" ") }}
          Write {{ file.path }} again with the fault corrected. Do not special-case the tests.
          {%- elif faults %}
          A review found: {{ faults | join(" ") }}
          Write {{ file.path }} again with that corrected.
          {%- elif role.name == "Reviewer" %}
          Review it. List only the faults that would give a wrong result, break the interface, or misuse a file that it depends on.
          {%- elif current %}
          Write {{ file.path }} with the change made, and all else left exactly as it is.
          {%- else %}
          Write {{ file.path }} in full, with no placeholders.
          {%- endif %}
          {%- endif %}
#if review

  - name: Reviewer
    profile: Engineer
    goal: Find real faults, and leave working code alone
    watch: WriteCode
    actions:
      - {name: WriteCodeReview, uses: company.review, prompt: *source}
#if tests

  - name: Test Writer
    profile: QA
    goal: Write tests that hold the code to the requirements
    watch: WriteTasks
    actions:
      - name: WriteTest
        uses: company.tests
        send_to: <none>
        prompt: &test |
          {% set testing = project.testing -%}
          {% if sketched -%}
          A program does this: {{ idea }}
          It has a function `{{ covered[0].interface | join }}`. {{ project.design.approach }}

          Write two test cases for that function in JSON, with short and simple inputs.
          {%- else -%}
          {{ prd }}
          {% for other in covered %}The interface of {{ other.path }}:
          {{ other.interface | join("\n") }}
          {% endfor %}
          {%- for other in dependencies %}{{ other.path }}:
          ````
          {{ other.code }}````
          {% endfor %}
          The file is {{ file.path }}. {{ file.purpose }}
          {%- if current %}
          It now holds:
          ````
          {{ current }}````
          {%- endif %}
          {%- if testing.blamed %}
          `{{ testing.best.command }}` printed:
          ````
          {{ testing.best.output }}
          ````
          {{ testing.reason }}
          Write {{ file.path }} again, with the wrong tests corrected to agree with the requirements. Remove and skip none.
          {%- else %}
          Write it, to be run by `{{ project.design.commands.test }}`. Test each requirement that it covers through the
          interfaces alone, and assert nothing that the requirements leave open.{% if current %} Keep every test that is there.{% endif %}
          {%- endif %}
          {%- endif %}

  - name: Tester
    profile: QA
    goal: Find whether the code or the test is wrong
#if tests review
    watch: [WriteCodeReview, FixBug]
#if tests no-review
    watch: [WriteCode, FixBug]
#if tests
    actions:
      - name: RunTests
        uses: company.trial
        timeout_s: 300
        with: {repairs: 8}
        prompt: |
          {% if size == "small" %}A program must do this: {{ idea }}{% else %}{{ prd }}{% endif %}
          {% for file in project.design.files if size != "small" %}{{ file.path }}: {{ file.purpose }} {{ file.interface | join("; ") }}
          {% endfor %}
          {%- for file in files %}{{ file.path }}:
          ````
          {{ file.code }}````
          {% endfor %}
          {%- set testing = project.testing %}
          `{{ testing.best.command }}` printed:
          ````
          {{ testing.best.output[-600:] if size == "small" else testing.best.output }}
          ````
          {% if testing.stalls %}Repairing {{ testing.blamed | join(" and ") }} did not help. {% endif -%}
          Judge by what the user asked for: is the code wrong, or does a test expect the wrong thing? Name the files at fault{% if size != "small" %}, after giving your reason{% endif %}.

  - name: Code Repairer
    profile: Engineer
    goal: Correct the fault, and change nothing else
    watch: []
    actions:
      - {name: FixBug, uses: company.repair, with: {owns: code}, prompt: *source}

  - name: Test Repairer
    profile: QA
    goal: Correct the tests that disagree with the requirements
    watch: []
    actions:
      - {name: FixBug, uses: company.repair, with: {owns: tests}, prompt: *test}
