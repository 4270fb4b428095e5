//! The shapes of the cluster's objects: its OpenAPI document, less all but fields and types.

use std::collections::BTreeMap;

use saltern_model::{Value, did_you_mean};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schemas {
    /// From "apps/v1 Deployment" to its definition's name.
    kinds: BTreeMap<String, String>,
    definitions: BTreeMap<String, Shape>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Shape {
    /// A scalar type, `any`, or a definition's name.
    Named(String),
    List {
        list: Box<Shape>,
    },
    Map {
        map: Box<Shape>,
    },
    Object {
        fields: BTreeMap<String, Shape>,
    },
}

/// A field that does not fit.
pub struct Misfit {
    pub path: Vec<String>,
    pub is_unknown: bool,
    pub message: String,
    pub hint: String,
}

impl Schemas {
    /// From `/openapi/v2`.
    pub fn from_openapi(document: &Json) -> Self {
        let mut schemas = Self::default();
        for (name, schema) in document["definitions"].as_object().into_iter().flatten() {
            for kind in schema["x-kubernetes-group-version-kind"].as_array().into_iter().flatten() {
                let part = |key| kind[key].as_str().unwrap_or_default();
                let api_version = format!("{}/{}", part("group"), part("version"));
                schemas.kinds.insert(
                    format!("{} {}", api_version.trim_start_matches('/'), part("kind")),
                    name.clone(),
                );
            }
            // A quantity is declared as text, and may be written as a number.
            let shape = if name.ends_with(".Quantity") {
                Shape::Named("any".into())
            } else {
                shape_of(schema)
            };
            schemas.definitions.insert(name.clone(), shape);
        }
        schemas
    }

    /// Nothing, for a kind that the cluster did not know: a playbook may define it. An object with
    /// no `apiVersion` need only fit one version of its kind.
    pub fn misfits(&self, object: &Value) -> Vec<Misfit> {
        let text = |key| object.get(key).and_then(Value::as_str);
        let is_meant = |known: &str| {
            known.split_once(' ').is_some_and(|(version, kind)| {
                Some(kind) == text("kind")
                    && text("apiVersion").is_none_or(|given| given == version)
            })
        };
        let attempts = self.kinds.iter().filter(|(known, _)| is_meant(known)).map(|(_, name)| {
            let mut misfits = Vec::new();
            self.fit(object, &Shape::Named(name.clone()), &mut Vec::new(), &mut misfits);
            misfits
        });
        attempts.min_by_key(Vec::len).unwrap_or_default()
    }

    fn fit(&self, value: &Value, shape: &Shape, path: &mut Vec<String>, misfits: &mut Vec<Misfit>) {
        let shape = match shape {
            Shape::Named(name) => self.definitions.get(name).unwrap_or(shape),
            other => other,
        };
        let wanted = match (shape, value) {
            (_, Value::Null) => return,
            (Shape::List { list }, Value::List(items)) => {
                return items.iter().for_each(|item| self.fit(item, list, path, misfits));
            }
            (Shape::Map { .. } | Shape::Object { .. }, Value::Map(map)) => {
                for (key, item) in map {
                    path.push(key.to_string());
                    match shape {
                        Shape::Map { map } => self.fit(item, map, path, misfits),
                        Shape::Object { fields }
                            if let Some(field) = fields.get(&key.to_string()) =>
                        {
                            self.fit(item, field, path, misfits)
                        }
                        Shape::Object { fields } => misfits.push(unknown(path, fields)),
                        _ => {}
                    }
                    path.pop();
                }
                return;
            }
            (Shape::List { .. }, _) => "a list",
            (Shape::Map { .. } | Shape::Object { .. }, _) => "a map",
            (Shape::Named(name), _) => match name.as_str() {
                "string" if value.as_str().is_none() => "text",
                "integer" if value.as_int().is_none() => "a whole number",
                "number" if value.as_float().is_none() => "a number",
                "boolean" if value.as_bool().is_none() => "true or false",
                _ => return,
            },
        };
        let message = format!("`{}` must be {wanted}, not {}", path.join("."), value.kind());
        let hint = if wanted == "text" {
            "put it in quotes"
        } else {
            "`kubectl explain` describes the field"
        };
        misfits.push(Misfit { path: path.clone(), is_unknown: false, message, hint: hint.into() });
    }
}

fn unknown(path: &[String], fields: &BTreeMap<String, Shape>) -> Misfit {
    let hint = path.last().and_then(|typed| did_you_mean(typed, fields.keys()));
    let hint = hint.unwrap_or("check its indentation; `kubectl explain` lists the fields".into());
    Misfit {
        path: path.to_vec(),
        is_unknown: true,
        message: format!("there is no field `{}`", path.join(".")),
        hint,
    }
}

fn shape_of(schema: &Json) -> Shape {
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
        || schema["x-kubernetes-int-or-string"] == true
        || schema["format"] == "int-or-string";
    if let Some(reference) = schema["$ref"].as_str() {
        Shape::Named(reference.rsplit('/').next().unwrap_or_default().into())
    } else if is_open {
        Shape::Named("any".into())
    } else if let Some(fields) = schema["properties"].as_object() {
        Shape::Object {
            fields: fields.iter().map(|(name, field)| (name.clone(), shape_of(field))).collect(),
        }
    } else if schema["additionalProperties"].is_object() {
        Shape::Map { map: Box::new(shape_of(&schema["additionalProperties"])) }
    } else if schema["type"] == "array" {
        Shape::List { list: Box::new(shape_of(&schema["items"])) }
    } else {
        Shape::Named(
            schema["type"].as_str().filter(|name| *name != "object").unwrap_or("any").into(),
        )
    }
}
