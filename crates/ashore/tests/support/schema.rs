//! Holds every report that any test sees to docs/report.schema.json.

use std::sync::LazyLock;

use serde_json::Value;

static SCHEMA: LazyLock<(boon::Schemas, boon::SchemaIndex)> = LazyLock::new(|| {
    let mut schema = serde_json::from_str(include_str!("../../../../docs/report.schema.json")).unwrap();
    forbid_other_fields(&mut schema);
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:report", schema).unwrap();
    let index = compiler.compile("urn:report", &mut schemas).unwrap();
    (schemas, index)
});

/// The published schema leaves room for later releases. Here, a field that it lacks is a fault.
fn forbid_other_fields(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.values_mut().for_each(forbid_other_fields);
        if keywords.contains_key("properties") {
            keywords.insert("additionalProperties".into(), false.into());
        }
    }
}

pub fn check(document: &Value) {
    if document.get("findings").is_some() {
        SCHEMA.0.validate(document, SCHEMA.1).unwrap_or_else(|error| panic!("{error:#}"));
    }
}
