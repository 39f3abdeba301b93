//! The teams that a search can reach: the seed, with guidance for its answer and stages after it.
//!
//! A model supplies only an operator's name and words for a prompt. So no team gains a tool or a model, and none runs a
//! command unless the seed does.

use serde::Deserialize;
use serde_json::{Value, json};

use super::edit;
use crate::{Error, NONE, Name, Team, TeamFile};

const GENERATE: &str = "generate";
const REMOVE: &str = "remove";
const MOST_STAGES: usize = 4;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Change {
    pub(super) operator: String,
    pub(super) instruction: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Design {
    guidance: Option<String>,
    pub(super) stages: Vec<Change>,
}

impl Design {
    pub(super) fn with(mut self, change: Change) -> Self {
        match &*change.operator {
            GENERATE => self.guidance = Some(change.instruction),
            REMOVE => drop(self.stages.pop()),
            _ => self.stages.push(change),
        }
        self
    }

    pub(super) fn name(&self) -> String {
        let first = if self.guidance.is_some() { GENERATE } else { "seed" };
        [first].into_iter().chain(self.stages.iter().map(|stage| &*stage.operator)).collect::<Vec<_>>().join(" + ")
    }
}

pub(super) struct Workshop {
    seed: Value,
    /// A pointer to the seed's action that gives its answer.
    last: String,
    /// What that action, or else the last with a prompt, calls its model with, as the stages will.
    settings: Vec<(&'static str, Value)>,
    operators: Vec<Value>,
}

impl Workshop {
    pub(super) fn new(seed: &Team, (role_name, action_name): &(Name, Name)) -> Option<Self> {
        let (seed, operators) =
            (json!(seed), TeamFile::parse("operators", include_bytes!("operators.yaml")).expect("they are valid"));
        let (role, action, last) = edit::actions(&seed)
            .find(|(role, action, _)| role["name"] == **role_name && action["name"] == **action_name)?;
        let (role, action) = if action["prompt"].is_string() { (role, action) } else { edit::last_call(&seed)? };
        let setting = |key| Some((key, action.get(key).or(role.get(key))?.clone()));
        let settings = ["model", "max_tokens", "temperature", "effort"].into_iter().filter_map(setting).collect();
        let runs_commands = edit::actions(&seed).any(|(_, action, _)| action.get("run").is_some());
        let mut operators: Vec<Value> = operators.team.roles().iter().map(|role| json!(role)).collect();
        operators.retain(|role| {
            runs_commands
                || edit::actions(&json!({ "roles": [role] })).all(|(_, action, _)| action.get("run").is_none())
        });
        Some(Self { seed, last, settings, operators })
    }

    /// The operators that apply to `design`, each with what it does.
    pub(super) fn menu(&self, design: &Design) -> Vec<(&str, &str)> {
        let has_prompt = self.seed.pointer(&self.last).is_some_and(|action| action["prompt"].is_string());
        let stages = self.operators.iter().filter(|_| design.stages.len() < MOST_STAGES);
        let stages = stages.filter_map(|role| role["name"].as_str().zip(role["goal"].as_str()));
        let generate = has_prompt.then_some((GENERATE, "adds the instruction to the prompt of the first answer"));
        generate
            .into_iter()
            .chain(stages)
            .chain(design.stages.last().map(|_| (REMOVE, "takes the last stage away")))
            .collect()
    }

    pub(super) fn build(&self, design: &Design) -> Result<Team, Error> {
        let (mut team, mut last) = (self.seed.clone(), self.last.clone());
        if let (Some(guidance), Some(Value::String(prompt))) =
            (&design.guidance, team.pointer_mut(&format!("{last}/prompt")))
        {
            *prompt = format!("{}\n\n{}\n", prompt.trim_end(), edit::inert(guidance.trim()));
        }
        for (number, stage) in (1..).zip(&design.stages) {
            let role = self.stage(number, stage);
            if let Some(Value::Array(send_to)) = team.pointer_mut(&format!("{last}/send_to")) {
                send_to.retain(|address| address != NONE);
                send_to.push(role["name"].clone());
            }
            team["roles"].as_array_mut().into_iter().for_each(|roles| roles.push(role.clone()));
            last = edit::actions(&team).last().map(|(.., pointer)| pointer).unwrap_or_default();
        }
        if let Some(rounds) = team["rounds"].as_u64() {
            team["rounds"] = (rounds + design.stages.len() as u64).into();
        }
        edit::team(team)
    }

    fn stage(&self, number: u32, Change { operator, instruction }: &Change) -> Value {
        let pattern = self.operators.iter().find(|role| role["name"] == **operator);
        let mut actions = pattern.and_then(|role| role["actions"].as_array()).cloned().unwrap_or_default();
        for action in actions.iter_mut().filter(|action| action["prompt"].is_string()) {
            action["prompt"] = action["prompt"]
                .as_str()
                .unwrap_or_default()
                .replace("INSTRUCTION", &edit::inert(instruction.trim()))
                .into();
            for (key, value) in &self.settings {
                action[key] = action.get(key).unwrap_or(value).clone();
            }
        }
        actions.last_mut().into_iter().for_each(|last| last["send_to"] = json!([NONE]));
        json!({ "name": format!("Stage {number} ({operator})"), "watch": [], "react": "by_order", "actions": actions })
    }
}
