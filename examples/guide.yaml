# An outline, then a chapter for each of its entries. The chapters are jobs, so they are written side by side.
name: guide
roles:
  - name: Editor
    goal: Plan a short guide
    actions:
      - name: Outline
        prompt: Outline a short guide to {{ idea }}. Give the titles of its chapters.
        output:
          type: object
          properties:
            chapters: {type: array, items: {type: string, minLength: 4}, minItems: 2, maxItems: 5, uniqueItems: true}
          required: [chapters]
          additionalProperties: false
  - name: Writer
    goal: Write clearly
    constraints: At most 150 words
    watch: Outline
    actions:
      - name: WriteChapter
        for_each: range(news[0].data.chapters | length)
        prompt: Write the chapter "{{ news[0].data.chapters[item] }}" of a guide to {{ idea }}.
        file: chapter-{{ item + 1 }}.md
        send_to: <none>
