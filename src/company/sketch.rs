//! A small model's design: it chooses a language and one typed function, and the rest is that language's usual layout.
//! Its tests are examples of calls, which the types hold to ordinary inputs. The layouts are data, in `layouts.json`.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    design::{Call, Commands, Design, SourceFile, TestFile},
    size::{SENTENCE, Size},
};
use crate::{ActionError, Ask, Context, schema_for};

const IDENTIFIER: &str = "[a-z][a-z0-9_]{0,30}";
const EXAMPLES: usize = 2;

/// A one-file project. `signature`, `tests` and the two purposes are templates.
#[derive(Deserialize)]
struct Layout {
    language: String,
    file: String,
    signature: String,
    purpose: String,
    /// Where a program finds its command-line arguments, and its standard input.
    arguments: String,
    input: String,
    entry: Entry,
    test_file: String,
    test_purpose: String,
    tests: String,
    /// In the order of [`Type`].
    types: [String; 6],
    booleans: [String; 2],
    /// What stands before a list's bracket.
    list: String,
    commands: Commands,
}

/// The start of a program that is given its function's arguments. No example tests that part, and a small model gets it
/// wrong more often than not, so it is made from the signature.
#[derive(Deserialize)]
struct Entry {
    /// How a line begins that opens the model's own.
    mark: String,
    /// In the order of [`Type`], what reads an argument from `words`, at the place `#`.
    readers: [String; 6],
    /// A template.
    code: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Arguments,
    Piped,
}

impl Input {
    fn named_in(idea: &str) -> Option<Self> {
        let idea = idea.to_lowercase().replace('-', " ");
        let kinds = [(["standard input", "stdin"], Self::Piped), (["argument", "command line"], Self::Arguments)];
        kinds.into_iter().find_map(|(words, kind)| words.iter().any(|word| idea.contains(word)).then_some(kind))
    }
}

static LAYOUTS: LazyLock<Vec<Layout>> =
    LazyLock::new(|| serde_json::from_str(include_str!("layouts.json")).expect("the layouts are valid"));

/// The model writes a signature as it would in code. Asked for a list of parameters, it invents some.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Choice {
    language: String,
    signature: String,
    returns: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sketch {
    language: String,
    function_name: String,
    parameters: Vec<Parameter>,
    returns: String,
    return_type: Type,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parameter {
    name: String,
    kind: Type,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Type {
    Integer,
    Number,
    Text,
    Boolean,
    Integers,
    Texts,
}

impl Type {
    const NAMED: [(&str, Self); 6] = [
        ("int", Self::Integer),
        ("float", Self::Number),
        ("str", Self::Text),
        ("bool", Self::Boolean),
        ("list[int]", Self::Integers),
        ("list[str]", Self::Texts),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::NAMED.into_iter().find_map(|(known, kind)| (known == name).then_some(kind))
    }

    fn is_list(self) -> bool {
        matches!(self, Self::Integers | Self::Texts)
    }

    /// An input is `ordinary`: left to itself, a small model tests edge cases whose results it cannot work out.
    fn schema(self, ordinary: bool) -> Value {
        let (least, most) = if ordinary { (1, 6) } else { (0, 24) };
        let list = |item: Self| json!({ "type": "array", "items": item.schema(ordinary), "minItems": least, "maxItems": most });
        match self {
            Self::Integer if ordinary => json!({ "type": "integer", "minimum": 1, "maximum": 9_999 }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Number => json!({ "type": "number" }),
            Self::Text => json!({ "type": "string", "pattern": format!(r"^[ !#-\[\]-~]{{{least},60}}$") }),
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Integers => list(Self::Integer),
            Self::Texts => list(Self::Text),
        }
    }

    fn literal(self, value: &Value, layout: &Layout) -> String {
        match (self, value) {
            (Self::Number, _) => format!("{:?}", value.as_f64().unwrap_or_default()),
            (_, Value::Bool(truth)) => layout.booleans[usize::from(*truth)].clone(),
            (_, Value::Array(items)) => {
                format!("{}[{}]", layout.list, items.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
            }
            _ => value.to_string(),
        }
    }
}

/// Under these names a small model works its answers out. Under `examples` and `output` it counts 1, 2.
#[derive(Deserialize)]
struct Examples {
    test_cases: Vec<Example>,
}

#[derive(Deserialize)]
struct Example {
    input: Map<String, Value>,
    expected_output: Value,
}

impl Sketch {
    pub(super) async fn ask(ask: Ask<'_>) -> Result<Self, ActionError> {
        let languages: Vec<&String> = LAYOUTS.iter().map(|layout| &layout.language).collect();
        let types = format!("({})", Type::NAMED.map(|(name, _)| regex::escape(name)).join("|"));
        let parameter = format!("{IDENTIFIER}: {types}");
        let signature = format!(r"^def {IDENTIFIER}\({parameter}(, {parameter}){{0,2}}\) -> {types}:$");
        let bounds = [
            ("/properties/language", "enum", json!(languages)),
            ("/properties/signature", "pattern", json!(signature)),
            ("/properties/returns", "pattern", json!(format!("^The function returns {SENTENCE}"))),
        ];
        let accept = |choice| {
            let sketch = Self::read(choice).filter(|sketch| sketch.function_name != "main");
            sketch.ok_or_else(|| "the function needs a name that says what it does".into())
        };
        ask.max_tokens(200).json_where(Size::Small.tighten(schema_for::<Choice>(), bounds), accept).await
    }

    fn read(Choice { language, signature, returns }: Choice) -> Option<Self> {
        let (name, rest) = signature.strip_prefix("def ")?.strip_suffix(':')?.split_once('(')?;
        let (parameters, result) = rest.split_once(") -> ")?;
        let parameter = |text: &str| {
            text.split_once(": ")
                .and_then(|(name, kind)| Some(Parameter { name: name.into(), kind: Type::named(kind)? }))
        };
        let parameters = parameters.split(", ").map(parameter).collect::<Option<_>>()?;
        Some(Self { language, function_name: name.into(), parameters, returns, return_type: Type::named(result)? })
    }

    fn layout(&self) -> &'static Layout {
        LAYOUTS.iter().find(|layout| layout.language == self.language).unwrap_or(&LAYOUTS[0])
    }

    pub(super) fn design(&self, context: &Context) -> Result<Design, ActionError> {
        let layout = self.layout();
        let start = match Input::named_in(context.idea()) {
            Some(Input::Piped) => format!("read the text with {}, call it with that,", layout.input),
            Some(Input::Arguments) => format!("call it with the command-line arguments from {}", layout.arguments),
            None => "call it as the request says".into(),
        };
        let named = |kind: Type| &layout.types[kind as usize];
        let parameters: Value =
            self.parameters.iter().map(|it| json!({ "name": it.name, "type": named(it.kind) })).collect();
        let parts = json!({
            "function_name": self.function_name, "parameters": parameters, "result": named(self.return_type), "start": start,
        });
        let (path, fill) = (layout.file.clone(), |template| context.render(template, &parts));
        Ok(Design {
            language: layout.language.clone(),
            approach: self.returns.clone(),
            calls: vec![Call { from: "User".into(), to: path.clone(), call: self.function_name.clone() }],
            tests: vec![TestFile {
                path: layout.test_file.clone(),
                purpose: fill(&layout.test_purpose)?,
                covers: vec![path.clone()],
            }],
            files: vec![SourceFile {
                path,
                purpose: fill(&layout.purpose)?,
                interface: vec![fill(&layout.signature)?],
                depends_on: Vec::new(),
            }],
            commands: layout.commands.clone(),
        })
    }

    /// `code` with the layout's entry in place of its own, where the idea says how the input comes. A list takes the words
    /// that the other parameters leave.
    pub(super) fn with_entry(&self, context: &Context, code: String) -> Result<String, ActionError> {
        let (lists, singles): (Vec<_>, Vec<_>) = self.parameters.iter().partition(|it| it.kind.is_list());
        let (Some(input), 0..=1) = (Input::named_in(context.idea()), lists.len()) else { return Ok(code) };
        let Entry { mark, readers, code: template } = &self.layout().entry;
        let read = |parameter: &Parameter| {
            let place = singles.iter().position(|it| it.name == parameter.name).unwrap_or(singles.len());
            readers[parameter.kind as usize].replace('#', &place.to_string())
        };
        let parts = json!({
            "function_name": self.function_name,
            "call": format!("{}({})", self.function_name, self.parameters.iter().map(read).collect::<Vec<_>>().join(", ")),
            "usage": singles.iter().chain(&lists).map(|it| &*it.name).collect::<Vec<_>>().join(", "),
            "least": self.parameters.len(),
            "piped": input == Input::Piped,
            "is_one_text": matches!(self.parameters[..], [Parameter { kind: Type::Text, .. }]),
            "gives_a_list": self.return_type.is_list(),
        });
        let own: String = code.split_inclusive('\n').take_while(|line| !line.starts_with(mark)).collect();
        // The function itself stands below the model's entry, and would be lost with it.
        if !own.contains(&self.function_name) {
            return Ok(code);
        }
        Ok(format!("{}\n\n\n{}\n", own.trim_end(), context.render(template, &parts)?.trim_end()))
    }

    /// The test file, from examples that the model gives. The reason that `accept` gives for refusing one goes to it.
    pub(super) async fn tests(
        &self,
        context: &Context,
        ask: Ask<'_>,
        accept: impl Fn(&str) -> Result<(), String>,
    ) -> Result<String, ActionError> {
        let object = |properties: Map<String, Value>| {
            let required: Vec<&String> = properties.keys().collect();
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
        };
        let input = object(self.parameters.iter().map(|it| (it.name.clone(), it.kind.schema(true))).collect());
        let example = object(Map::from_iter([
            ("input".into(), input),
            ("expected_output".into(), self.return_type.schema(false)),
        ]));
        let examples = json!({ "type": "array", "items": example, "minItems": EXAMPLES, "maxItems": EXAMPLES });
        let write = |Examples { test_cases: examples }| {
            let mut examples: Vec<Value> = examples.iter().map(|example| self.spell(example)).collect();
            examples.dedup();
            let parts = json!({ "function_name": self.function_name, "examples": examples });
            let code = context.render(&self.layout().tests, &parts).map_err(|error| error.to_string())?;
            accept(&code).map(|()| code)
        };
        ask.json_where(object(Map::from_iter([("test_cases".into(), examples)])), write).await
    }

    fn spell(&self, Example { input, expected_output: output }: &Example) -> Value {
        let layout = self.layout();
        let arguments: Vec<String> =
            self.parameters.iter().map(|it| it.kind.literal(&input[&it.name], layout)).collect();
        let call = format!("{}({})", self.function_name, arguments.join(", "));
        json!({ "call": call, "result": self.return_type.literal(output, layout) })
    }
}
