# The code behind each action adds variables to its prompt. `size` is "small" or "large", by the action's model.
name: company
roles:
  - name: Product Manager
    goal: Say what the user needs, and nothing that they did not ask for
    actions:
      - name: WritePRD
        uses: company.prd
        prompt: |
          A user asks for this program: {{ idea }}

          {% if size == "small" -%}
          Describe it in JSON. Give it a short title, its goals, and user stories that say what the user types and what the program prints.
          {%- else -%}
          Write its product requirements, in the user's language.
          - title: a short name.
          - goals: what it must achieve, most important first.
          - user_stories: each one a behaviour that can be seen and tested, with the input and the result.
          - open_questions: what the request leaves unclear, each with the assumption that you make.
          Match the size of the request: a small tool stays small, and a large system is covered in full.
          {%- endif %}

  - name: Architect
    goal: Design the simplest program that meets the requirements
    watch: WritePRD
    actions:
      - name: WriteDesign
        uses: company.design
        prompt: |
          A user asks for this program: {{ idea }}

          {% if size == "small" -%}
          Design it as one file that needs no packages, in Python unless the user names another language.
          In JSON, give the language, the approach in one sentence, the file's path and purpose, and the command that runs it.
          {%- else -%}
          {{ news[-1].content }}
          Design it, writing in the user's language.
          - language: the programming language that the user names, or else the one that suits the job.
          - approach: the structure, the data, and the few decisions that matter. Prefer the standard library.
          - files: every file that the project needs in order to build and run, with its manifest and README. Paths are relative.
            Each file is written by someone who sees only this design and the files that it depends on, so give in
            `interface` the exact signatures of all that other files use.
          - run_command: the command that starts the program from the project's folder.
          {%- endif %}

  - name: Project Manager
    goal: Split the design into tasks that can be done side by side
    watch: WriteDesign
    actions:
      - name: WriteTasks
        uses: company.tasks
        prompt: |
          A user asks for this program: {{ idea }}

          {% if size == "small" -%}
          In JSON, give the task of writing {{ paths | join(" and ") }}. Its instructions say in one or two sentences what the program must do.
          {%- else -%}
          {{ news[-1].content }}
          Write one task for each of these files, in the user's language: {{ paths | join(", ") }}.
          - instructions: what the file must do, with its edge cases and errors.
          - depends_on: the files whose code its author must read first. Name only those that it imports or describes,
            since tasks that do not depend on each other are done at the same time. There may be no circle.
          {%- endif %}

  - name: Engineer
    goal: Write complete, working code
    watch: WriteTasks
    actions:
      - name: WriteCode
        uses: company.code
        send_to: <none>
        prompt: |
          {% if size != "small" -%}
          {{ prd }}
          {{ design }}
          {% endif -%}
          {% for file in dependencies -%}
          {{ file.path }} is written already:

          ````
          {{ file.code }}````

          {% endfor -%}
          {% if size == "small" -%}
          Write {{ task.path }}, a short and complete program that does this: {{ idea }}
          Use only the standard library. It must do its job when it is started from the command line.
          {%- else -%}
          Write {{ task.path }}. {{ task.instructions }}

          Keep exactly to the design's interfaces, and use nothing from another file that they do not list.
          Write every function in full, with no placeholders.
          {%- endif %}
