//! A small model's design: it chooses a language and one function, and the rest is that language's usual layout.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    conventions,
    design::{Call, Design},
    size::{SENTENCE, Size},
};
use crate::{ActionError, Ask, schema_for};

const IDENTIFIER: &str = "^[a-z][a-z_]{0,30}$";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sketch {
    language: String,
    function_name: String,
    #[schemars(length(min = 1, max = 3))]
    parameter_names: Vec<String>,
    returns: String,
}

pub(super) async fn design(ask: Ask<'_>) -> Result<Design, ActionError> {
    let languages: Vec<&String> = conventions::layouts().iter().map(|layout| &layout.language).collect();
    let bounds = [
        ("/properties/language", "enum", json!(languages)),
        ("/properties/function_name", "pattern", json!(IDENTIFIER)),
        ("/properties/parameter_names/items", "pattern", json!(IDENTIFIER)),
        ("/properties/returns", "pattern", json!(format!("^The function returns {SENTENCE}"))),
    ];
    ask.max_tokens(200).json_where(Size::Small.tighten(schema_for::<Sketch>(), bounds), filled_in).await
}

fn filled_in(Sketch { language, function_name, mut parameter_names, returns }: Sketch) -> Result<Design, String> {
    if function_name == "main" {
        return Err("the function needs a name that says what it does".into());
    }
    parameter_names.dedup();
    let layout = conventions::layouts()
        .iter()
        .find(|layout| layout.language == language)
        .ok_or("the language is not one of those listed")?;
    let fill = |text: &mut String| {
        *text = text.replace("NAME", &function_name).replace("PARAMETERS", &parameter_names.join(", "));
    };
    let mut design = Design { approach: returns, ..layout.clone() };
    for file in &mut design.files {
        file.interface.iter_mut().chain([&mut file.purpose]).for_each(fill);
        design.calls.push(Call { from: "User".into(), to: file.path.clone(), call: function_name.clone() });
    }
    design.tests.iter_mut().map(|test| &mut test.purpose).for_each(fill);
    Ok(design)
}
