//! The replies here are model-written.

use proptest::prelude::*;
use serde_json::json;

use super::*;

fn json_in(reply: &str) -> Result<Value, Unfit> {
    Reply::whole(reply).json(&Schema::compile(json!({"type": "object", "required": ["a"]})).unwrap())
}

fn code_in(reply: &str, path: &str) -> Result<String, Unfit> {
    Reply::whole(reply).code(path)
}

#[test]
fn json_is_found_among_prose_and_forgiven_its_dialect() {
    for reply in [
        "Here's the {thing} you [asked] for:\n```json\n{\"a\": [true, null]}\n```\nIt's like {\"a\": 0}, see [1].",
        "[RESULT]\n{'a': [True, None,],}\n[/RESULT]",
        "{a: [true, /* } */ null] // isn't it\n}",
        "<think>{\"a\": 1}</think>{\"a\": [true, null]}",
        "Scores lie in [0, 1).\n```json\n{\"a\": [true, null]}\n```",
        "Perhaps {\"a\": 1}. No.\n</think>\n{\"a\": [true, null]}",
        "First {\"a\": 1}, but rather {\"a\": [true, null]}",
    ] {
        assert_eq!(json_in(reply), Ok(json!({"a": [true, null]})), "{reply}");
    }
}

#[test]
fn strings_are_left_as_they_are() {
    assert_eq!(json_in("So: {\"a\": \"True,]\n// </think>\"}"), Ok(json!({"a": "True,]\n// </think>"})));
}

#[test]
fn json_that_was_cut_off_is_never_completed_or_replaced_by_a_part() {
    for reply in ["{\"b\": [{\"a\": 1},", "{\"a\": \"unfini", "Like {\"a\": 1}:\n```json\n{\"a\": 2, \"b\": ["] {
        assert_eq!(json_in(reply), Err(Unfit::Unclosed("JSON")), "{reply}");
    }
    assert_eq!(json_in("<think>{\"a\": 1} or"), Err(Unfit::OnlyReasoning));
    assert!(matches!(json_in("{\"b\": {\"a\": 1}}"), Err(Unfit::Schema(_))));
    assert!(matches!(json_in("{\"a\": NaN}"), Err(Unfit::BadJson(_))));
    assert!(matches!(json_in(&"[".repeat(100_000)), Err(Unfit::BadJson(_))));
}

#[test]
fn the_block_for_the_file_is_chosen() {
    for reply in [
        "Run main.py so:\n```sh\npython3 main.py --with --many --flags\n```\n```python\nx = 1\n```",
        "**domain.py**\n```py\ny = 22222\n```\n**main.py**\n```py\nx = 1\n```",
        "1. Save this:\n   ```python\n   x = 1\n   ```\n2. Done",
        "~~~\nx = 1\n~~~\n```",
    ] {
        assert_eq!(code_in(reply, "app/main.py").as_deref(), Ok("x = 1\n"), "{reply}");
    }
}

#[test]
fn a_file_may_hold_fences_and_tags() {
    let readme = "# Use\n\n```\nmake\n```\n\nThen:\n```sh\nmake test\n```\n";
    assert_eq!(code_in(&format!("```markdown\n{readme}```\nDone."), "README.md").as_deref(), Ok(readme));
    let source = "def f():\n    '''\n    ```\n    f()\n    ```\n    '''\nTAG = '''\n</think>\n'''\n";
    assert_eq!(code_in(&format!("```python\n{source}```"), "f.py").as_deref(), Ok(source));
}

#[test]
fn code_that_was_cut_off_is_refused() {
    assert_eq!(code_in("```sh\nls\n```\n```python\nx = (", "a.py"), Err(Unfit::Unclosed("code block")));
    let at_limit = Reply { finish: Finish::Length, ..Reply::whole("```\nx = 1\n```") };
    assert_eq!(at_limit.code("a.py"), Err(Unfit::TokenLimit));
}

#[test]
fn a_snippet_or_a_command_is_not_the_file() {
    for reply in [
        "```python\nx = 1\n```\nYou can import main.py elsewhere:\n```python\nimport m\n```\n"
            .replace("import m\n", "m\n"),
        "```python\nx = 1\n```\nRun main.py:\n```\n$ python main.py\n```".into(),
        "```python\nx = 1\n```\nUsage:\n```python\nprint(main.x + 1000)\n```".into(),
        "```python\nx = 1000 / 0\n```\nSorry, corrected:\n```python\nx = 1\n```".into(),
    ] {
        assert_eq!(code_in(&reply, "main.py").as_deref(), Ok("x = 1\n"), "{reply}");
    }
    let unfenced = "# Install\n\nFirst get the package:\n\n```sh\npip install x\n```\n\nThen you are ready to go.";
    assert!(code_in(unfenced, "a.py").is_err() && code_in(unfenced, "a.md").is_err());
}

#[test]
fn a_bare_fence_inside_a_file_does_not_cut_it_short() {
    for (path, file) in
        [("a.py", "HELP = \"\"\"\n```\nrun\n```\n\"\"\"\n"), ("a.md", "## Install\n```\nmake\n```\nDone.\n")]
    {
        assert_eq!(code_in(&format!("```{}\n{file}```", language_of(path)), path).as_deref(), Ok(file));
    }
}

#[test]
fn an_aside_is_not_the_value_and_a_doubtful_value_is_asked_for_again() {
    let list = |reply: &str| Reply::whole(reply).json(&Schema::compile(json!({"type": "array"})).unwrap());
    assert_eq!([list("[2, 3]\n- [ ] test"), list("They are [2, 3], see [1].")], [Ok(json!([2, 3])), Ok(json!([2, 3]))]);
    assert_eq!(json_in("{\"a\": 1}\nThe format was {\"a\": 0}."), Ok(json!({"a": 1})));
    let number = Schema::compile(json!({"properties": {"a": {"type": "number"}}})).unwrap();
    assert!(Reply::whole("Like {\"a\": 0}:\n```json\n{\"a\": \"two\"}\n```").json(&number).is_err());
    for reply in [r#"So: {"a": "C:\dir"}"#, "So: {\"a\": 1e999}", "<thinking>{\"a\": 1}</thinking>I cannot."] {
        assert!(json_in(reply).is_err(), "{reply}");
    }
    for sentence in ["Strip all before </think> from it.", "It ends at </think>."] {
        assert_eq!(Reply::whole(sentence).text(), Ok(sentence));
    }
}

#[test]
fn a_choice_is_a_name_or_a_number() {
    let choose = |reply: &str| Reply::whole(reply).choice(&["Approve", "Reject"]);
    for reply in ["1", " Reject\n", "**reject**.", "{\"action\": \"Reject\"}", "```json\n{\"action\": 1}\n```"] {
        assert_eq!(choose(reply), Ok(Some(1)), "{reply}");
    }
    assert_eq!([choose("-1"), choose("{\"action\": -1}")], [Ok(None), Ok(None)]);
    for reply in ["2", "-2", "Approve or Reject", "I would not Approve"] {
        assert_eq!(choose(reply), Err(Unfit::NoChoice), "{reply}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_survives_inside_json_and_no_prefix_of_it_passes(text in "(\\PC|[{}\"'`\n\\\\]|</think>){0,20}", cut in any::<prop::sample::Index>()) {
        let value = json!({"a": text, "b": [{"a": 1}]});
        let written = value.to_string();
        prop_assert_eq!(json_in(&format!("Sure:\n```json\n{written}\n```")), Ok(value));
        let end = written.floor_char_boundary(cut.index(written.len()));
        prop_assert!(text.contains("</think>") || json_in(&written[..end]).is_err());
    }

    #[test]
    fn no_reply_causes_a_panic(reply in "(```|~~~|\n| |py|[{}\\[\\]\"':,/*\\\\é1]|</?think>){0,40}") {
        let reply = Reply::whole(reply);
        let schema = Schema::compile(json!(false)).unwrap();
        prop_assert!(reply.json(&schema).is_err());
        prop_assert!(reply.code("a.md").map_or(0, |code| code.len()) <= reply.text.len());
        prop_assert!(reply.choice(&[]).is_err());
    }
}
