//! Replies for the town's residents, who go where a hash of their name sends them and pass on one piece of news.

use callboard::model::{ModelError, ModelRequest, Shape};
use serde_json::{Value, json};

pub(crate) const NEWS: &str = "A comet comes on Friday";

pub(crate) fn reply(request: &ModelRequest) -> Result<String, ModelError> {
    let Shape::Json(schema) = &request.shape else { unreachable!("every question has a schema") };
    let (field, form) =
        schema["properties"].as_object().and_then(|fields| fields.iter().next()).expect("it has a field");
    let answer = match &**field {
        "plan" => {
            let places = &form["items"]["properties"]["place"]["enum"];
            let luck = blake3::hash(request.system.as_bytes());
            let entry = |hour: usize| json!({"at": format!("{hour:02}:00"), "place": places[usize::from(luck.as_bytes()[hour] % 9)], "doing": "errands"});
            json!({"plan": (7..21).step_by(2).map(entry).collect::<Value>()})
        }
        "importance" => {
            let events = request.prompt.lines().skip(1).filter(|line| !line.is_empty());
            json!({"importance": events.map(|event| if event.contains("comet") { 10 } else { 8 }).collect::<Value>()})
        }
        "questions" => json!({"questions": ["Whom do I meet?"]}),
        "insights" => json!({"insights": [{"insight": "I meet many people", "evidence": [1, 99]}]}),
        _ => {
            json!({"say": if request.prompt.contains("comet") { NEWS } else { "Fine weather" }, "leave": !request.prompt.contains(".\nWhat")})
        }
    };
    Ok(answer.to_string())
}
