use super::*;

const DEBATE: &str = "\
name: debate
roles:
  - name: Alice
    watch: [UserRequirement, Rebut]
    actions:
      - name: Argue
        send_to: Bob
        prompt: |
          Argue for
          {{ idea }}
  - name: Bob
    watch:
      - Argue
    actions:
      - {name: Rebut, prompt: 'No: {{ news[0].content }}'}
";

/// Each problem's line and message.
fn problems(text: &str) -> Vec<(Option<usize>, String)> {
    let known = Known {
        providers: (vec!["openai"], Severity::Error),
        code: (vec!["count"], Severity::Error),
        tools: (Vec::new(), Severity::Error),
        worlds: (Vec::new(), Severity::Error),
    };
    let found = TeamFile::parse("team.yaml", text.as_bytes())
        .map_or_else(|problems| problems, |file| file.locate(file.team.problems(&known)));
    found.0.into_iter().map(|problem| (problem.line(), problem.message)).collect()
}

#[test]
fn a_file_and_the_builder_make_the_same_team() {
    let argue = Action::prompt("Argue", "Argue for\n{{ idea }}\n").send_to(["Bob"]);
    let alice = Role::new("Alice").watch(["UserRequirement", "Rebut"]).action(argue);
    let bob = Role::new("Bob").watch(["Argue"]).action(Action::prompt("Rebut", "No: {{ news[0].content }}"));
    let team = Team::new("debate").hire(alice).hire(bob);
    let utf16: Vec<u8> = format!("\u{feff}{DEBATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [DEBATE.as_bytes(), format!("\u{feff}{}", DEBATE.replace('\n', "\r\n")).as_bytes(), &utf16] {
        assert_eq!(TeamFile::parse("team.yaml", bytes).unwrap().team, team);
    }
    assert_eq!(problems(DEBATE), []);
}

#[test]
fn a_mistake_is_shown_on_its_line_with_what_was_meant() {
    for (old, new, line, said) in [
        ("send_to:", "sendto:", 7, "unknown key `sendto`; did you mean `send_to`?"),
        ("send_to: Bob", "send_to: bob", 7, "no role has the address `bob`; did you mean `Bob`?"),
        ("- Argue", "- Agrue", 13, "no action is named `Agrue`; did you mean `Argue`?"),
        ("- Argue", "- Alice", 13, "`watch` takes actions, not roles"),
        ("{{ idea }}", "{{ idae }}", 10, "there is no variable `idae`; did you mean `idea`?"),
        ("{{ idea }}", "{{ idea | uper }}", 10, "there is no filter `uper`"),
        ("{{ idea }}", "{{ idea ", 10, "syntax error"),
        ("name: Bob", "name: Alice", 11, "an earlier role has the same name"),
        ("name: Bob", "name: Bob\n    react: byorder", 12, "did you mean `by_order`?"),
        ("name: debate", "model: opnai/x", 1, "did you mean `openai`?"),
        (
            "name: debate",
            "prices: {openai/gpt-4.1-mni: {input: 1, output: 1}}\nmodel: openai/gpt-4.1-mini",
            1,
            "did you mean `openai/gpt-4.1-mini`?",
        ),
        ("name: debate", "model: gpt-4o", 1, "PROVIDER/MODEL"),
        ("name: debate", "name:\u{a0}debate", 1, "no-break space"),
        ("name: debate", "```yaml", 1, "Markdown fence"),
        ("{name: Rebut,", "{name: Rebut, uses: cuont,", 15, "did you mean `count`?"),
        ("{name: Rebut,", "{name: Rebut, output: {type: strnig},", 15, "not a valid JSON Schema"),
        ("{name: Rebut,", "{name: Rebut, output: {$ref: 'file:///etc/passwd'},", 15, "not a valid JSON Schema"),
        ("'No: {{ news[0].content }}'", "{{ idea }}", 15, "put a value in quotes"),
    ] {
        let found = problems(&DEBATE.replace(old, new));
        assert!(found.iter().any(|(at, message)| *at == Some(line) && message.contains(said)), "{new}: {found:?}");
    }
}

#[test]
fn a_role_that_can_never_act_and_a_message_that_nobody_observes_are_warned_of() {
    let found = problems(&DEBATE.replace("send_to: Bob", "send_to: <none>"));
    assert!(
        matches!(&found[..], [(Some(13), message)] if message.starts_with("role `Bob`: it can never act")),
        "{found:?}"
    );
    let found = problems(&DEBATE.replace(", Rebut]", "]"));
    assert!(
        matches!(&found[..], [(Some(15), message)] if message.contains("nobody will observe its message")),
        "{found:?}"
    );
}

#[test]
fn what_is_allowed_and_hardly_meant_is_warned_of() {
    for (old, new, said) in [
        ("{{ idea }}", "{idea}", "a variable is written `{{ idea }}`"),
        ("{{ idea }}", "{{ item }}", "only in an action with `for_each`"),
        ("name: Bob", "name: Bob\n    goal: 'Refute {{ idea }}'", "`goal` is not a template"),
        ("{name: Rebut,", "{name: Rebut, file: /tmp/x,", "is absolute"),
        ("{name: Rebut,", "{name: Rebut, output: {requried: [a]},", "did you mean `required`?"),
        ("{name: Rebut,", "{name: Rebut, output: {score: number},", "fields go under `properties`"),
    ] {
        let found = problems(&DEBATE.replace(old, new));
        assert!(matches!(&found[..], [(Some(_), message)] if message.contains(said)), "{new}: {found:?}");
    }
}

#[test]
fn words_that_yaml_once_took_for_truth_values_stay_words() {
    let text = "roles: [{name: No, actions: [{name: On, reply: x, send_to: No, output: {enum: [yes, no]}}]}]";
    let team = TeamFile::parse("team.yaml", text.as_bytes()).unwrap().team;
    assert_eq!(team.roles[0].actions[0].output, Some(serde_json::json!({"enum": ["yes", "no"]})));
    assert_eq!(problems(text), []);
}

#[test]
fn a_list_in_for_each_keeps_its_values() {
    let items = serde_json::json!([{"it's": "a \"b\"\n\\ é\u{1}", "n": null, "yes": true}, -1.5, []]);
    let text = format!("roles: [{{name: A, actions: [{{name: B, reply: x, for_each: {items}}}]}}]");
    let team = std::sync::Arc::new(TeamFile::parse("team.yaml", text.as_bytes()).unwrap().team);
    let (templates, source) = (Templates::default(), team.roles[0].actions[0].for_each.clone().unwrap());
    let (news, history, extra) = (Messages::default(), Messages::default(), serde_json::Value::Null);
    let variables =
        Variables { summary: None, notes: Vec::new(), team, seat: 0, idea: "".into(), round: 1, news, history, extra };
    assert_eq!(templates.expression(&source).unwrap()(variables), Ok(items));
}
