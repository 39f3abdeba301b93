//! The API's description: the paths in `openapi.json`, with the schemas of the types that the handlers really use.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::{
    Problem,
    runs::{Answer, Created, Fork, Limits, NewRun, Remark, Runs},
    subscriptions::{Fired, NewSubscription, Subscription, SubscriptionList},
};
use crate::json::Line;

pub(super) fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut requests, mut responses) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
    drop((requests.subschema_for::<NewRun>(), requests.subschema_for::<Limits>(), requests.subschema_for::<Answer>()));
    drop((
        responses.subschema_for::<Runs<'_>>(),
        responses.subschema_for::<Created<'_>>(),
        responses.subschema_for::<Line<'_>>(),
        responses.subschema_for::<Problem>(),
    ));
    drop((
        requests.subschema_for::<Remark>(),
        requests.subschema_for::<Fork>(),
        requests.subschema_for::<NewSubscription>(),
    ));
    drop((
        responses.subschema_for::<SubscriptionList>(),
        responses.subschema_for::<Subscription>(),
        responses.subschema_for::<Fired>(),
    ));
    let schemas: Map<String, Value> =
        requests.take_definitions(true).into_iter().chain(responses.take_definitions(true)).collect();
    let mut document: Value = serde_json::from_str(include_str!("openapi.json")).expect("the description is JSON");
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    document["components"]["schemas"] = schemas.into();
    document
}
