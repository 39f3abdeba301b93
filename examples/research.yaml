# callboard run "What do these notes say about pricing?" --team examples/research.yaml --project ./notes
name: research
roles:
  - name: Librarian
    actions:
      - name: Choose
        tools: [list_files, search_files]
        prompt: "Find up to eight files that bear on this question: {{ idea }}"
        output: {type: object, required: [paths], properties: {paths: {type: array, items: {type: string}, maxItems: 8}}}
  - name: Reader
    watch: Choose
    actions:
      - name: Read
        for_each: news[0].data.paths
        tools: read_file
        prompt: "Read {{ item }}. Name it, and quote what it says about this question: {{ idea }}"
  - name: Author
    watch: Read
    constraints: Claim only what a reader quoted, and name the file
    actions:
      - name: Report
        file: report.md
        send_to: <none>
        prompt: |
          Write a short report that answers: {{ idea }}
          {{ news[0].content }}
