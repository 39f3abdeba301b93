use crate::{Error, ModelName, Team, TeamFile, did_you_mean};

const TEAM: &str = include_str!("team.yaml");

/// Which parts of the company to hire, and with which models.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staffing {
    /// Whether each file is reviewed.
    pub review: bool,
    /// Whether tests are written and run, and faults repaired.
    pub tests: bool,
    /// A model for each role with the given name or profile. Where two apply, the later one does.
    pub models: Vec<(String, ModelName)>,
}

impl Default for Staffing {
    fn default() -> Self {
        Self { review: true, tests: true, models: Vec::new() }
    }
}

impl Staffing {
    /// The team as a file, with its prompts, for editing.
    ///
    /// # Errors
    /// When a model is given for a role that the company does not have.
    pub fn yaml(&self) -> Result<String, Error> {
        let lines = self.chosen_lines();
        let addresses = || lines.iter().filter_map(|line| address(line));
        if let Some((role, _)) = self.models.iter().find(|(role, _)| !addresses().any(|address| address == role)) {
            return Err(Error::Usage(format!("the company has no role `{role}`{}", did_you_mean(role, addresses()))));
        }
        let (mut yaml, mut role) = (String::new(), Vec::new());
        for line in &lines {
            role.extend(address(line));
            if *line == "    actions:" {
                let model = self.models.iter().rfind(|(name, _)| role.contains(&name.as_str()));
                yaml.extend(model.map(|(_, model)| format!("    model: {}\n", serde_json::json!(model))));
                role.clear();
            }
            yaml.extend([line, "\n"]);
        }
        Ok(yaml)
    }

    /// The team itself.
    ///
    /// # Errors
    /// As [`yaml`](Self::yaml).
    pub fn team(&self) -> Result<Team, Error> {
        Ok(TeamFile::parse("company", self.yaml()?.as_bytes())?.team)
    }

    /// The lines from `#if CONDITION` to the next `#if` are left out unless each word of the condition holds.
    fn chosen_lines(&self) -> Vec<&'static str> {
        let holds =
            |word: &str| (if word.ends_with("review") { self.review } else { self.tests }) != word.starts_with("no-");
        let mut wanted = true;
        let keep = |line: &&str| {
            let condition =
                line.strip_prefix("#if").inspect(|condition| wanted = condition.split_whitespace().all(holds));
            wanted && condition.is_none()
        };
        TEAM.lines().filter(keep).collect()
    }
}

fn address(line: &str) -> Option<&str> {
    line.strip_prefix("  - name: ").or_else(|| line.strip_prefix("    profile: "))
}
