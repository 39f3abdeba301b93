//! The team that a command is given.

use std::path::Path;

use callboard::{Error, Problems, Team, TeamFile, company::Staffing, teams};

use super::{
    args::{Company, Play},
    setup::read_past,
};

impl Company {
    pub(super) fn staffing(&self) -> Staffing {
        Staffing { review: !self.no_review, tests: !self.no_tests, models: self.role_model.clone() }
    }
}

/// A team, and the file that it came from unless it is built in.
pub(super) struct Chosen {
    pub(super) team: Team,
    file: Option<TeamFile>,
}

impl Chosen {
    pub(super) fn load(name: &Path) -> Result<Self, Error> {
        Self::staffed(name, &Company::default())
    }

    pub(super) fn approving(self, actions: &[String]) -> Self {
        Self { team: actions.iter().fold(self.team, |team, action| team.approve(action.trim())), ..self }
    }

    /// A person who knew the seed would know the cards.
    pub(super) fn playing(mut self, Play { seed, seat }: &Play) -> Result<Self, Error> {
        if let Some(player) = seat {
            self.team = self.team.seat(player).map_err(Error::Usage)?;
        }
        if let Some(seed) = seed.or(seat.as_ref().map(|_| fastrand::u32(..).into())) {
            self.team = self.team.seed(seed).map_err(Error::Usage)?;
        }
        Ok(self)
    }

    pub(super) fn staffed(name: &Path, company: &Company) -> Result<Self, Error> {
        if name == "company" && !name.is_file() {
            return Ok(Self { team: company.staffing().team()?, file: None });
        }
        if company.staffing() != Staffing::default() {
            return Err(Error::Usage(
                "--no-review, --no-tests and --role-model are for the built-in company; edit the team file instead"
                    .into(),
            ));
        }
        if let Some(team) = name.to_str().filter(|_| !name.is_file()).and_then(teams::named) {
            return Ok(Self { team, file: None });
        }
        let bytes = read_past(name, TeamFile::MAX_BYTES).map_err(|error| {
            let hint = name
                .extension()
                .map_or(format!("; the built-in teams are {}", teams::NAMES.join(", ")), |_| String::new());
            Error::Usage(format!("cannot read the team file {}: {error}{hint}", name.display()))
        })?;
        let file = TeamFile::parse(&name.display().to_string(), &bytes)?;
        Ok(Self { team: file.team.clone(), file: Some(file) })
    }

    pub(super) fn locate(&self, problems: Problems) -> Problems {
        self.file.iter().fold(problems, |problems, file| file.locate(problems))
    }

    /// Gives the problems in an error their lines.
    pub(super) fn explain(chosen: Option<&Self>, error: Error) -> Error {
        match (chosen, error) {
            (Some(chosen), Error::Team(problems)) => chosen.locate(problems).into(),
            (_, error) => error,
        }
    }
}
