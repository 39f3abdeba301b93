//! Teams that several tests share.

use serde_json::Value;

use super::{endpoint::digest, process::Desk};

pub(crate) const RUN: &str = "run idea --team team.yaml --out out --json";

/// Three times round: plan, build four parts, review. Each prompt holds all that its role knows, and names its round.
pub(crate) const WORKSHOP: &str = r#"
name: workshop
model: openai/m
rounds: 9
prices: {openai/m: {input: 1, output: 2}}
roles:
  - name: Planner
    watch: [UserRequirement, Review]
    actions:
      - {name: Plan, max_tokens: 64, prompt: "plan (round {{ round }}) {{ history | map(attribute='content') | join }}"}
  - name: Builder
    watch: Plan
    actions:
      - name: Build
        max_tokens: 64
        for_each: [a, b, c, d]
        prompt: "build (round {{ round }}) {{ item }} {{ history | map(attribute='content') | join }}"
  - name: Reviewer
    watch: Build
    actions:
      - {name: Review, max_tokens: 64, prompt: "review (round {{ round }}) {{ history | map(attribute='content') | join }}"}
"#;

pub(crate) const WORKSHOP_CALLS: usize = 18;

/// One role that asks once.
pub(crate) const SOLO: &str = "
model: openai/m
prices: {openai/m: {input: 1, output: 2}}
roles: [{name: Solo, actions: [{name: Ask, prompt: hello, max_tokens: 1000, send_to: <none>}]}]
";

/// The history of an embedded run of [`WORKSHOP`] that nothing disturbs.
pub(crate) fn undisturbed_history() -> Vec<Value> {
    let desk = Desk::new(WORKSHOP, digest);
    desk.expect(0, RUN);
    assert_eq!(desk.endpoint.calls().len(), WORKSHOP_CALLS);
    desk.history("out")
}

/// One role, whose action has these further keys.
pub(crate) fn agent(keys: &str) -> String {
    format!(
        "model: openai/m\nroles: [{{name: Agent, actions: [{{name: Work, prompt: work, send_to: <none>, {keys}}}]}}]"
    )
}
