//! From an input to a request. Every argument is escaped, so none can change the host, the method or the route.

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::operation::{BODY, Body, Format, METHOD_OVERRIDE, Operation, PLACEHOLDER, Parameter, Place, Style};
use crate::servers::variables::{climbs, escaped};

pub struct Request {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

/// Names and their values, both escaped.
type Pairs = Vec<(String, String)>;

pub fn build(operation: &Operation, base: &Url, input: &Value) -> Result<Request, String> {
    if !input.is_object() {
        return Err("it must be an object".into());
    }
    let given = |place| {
        let parameters = operation.parameters.iter().filter(move |it| it.place == place);
        parameters.map(|it| (it, &input[&it.argument])).filter(|(_, value)| !value.is_null())
    };
    let (template, own_query) = operation.path.split_once('?').unwrap_or((&operation.path, ""));
    let mut url = base.clone();
    url.set_path(&format!("{}{}", base.path().trim_end_matches('/'), filled(template, operation, input)?));

    let own_query = filled(own_query, operation, input)?;
    let fixed: Vec<_> =
        [base.query().unwrap_or_default(), &own_query].into_iter().filter(|it| !it.is_empty()).collect();
    let mut query = Pairs::new();
    for (parameter, value) in given(Place::Query) {
        if let (Style::Exploded, Value::Object(fields)) = (parameter.style, value) {
            check_fields(parameter, fields.keys(), operation, &fixed.join("&"))?;
        }
        write(&escaped(&parameter.name), value, parameter.style, &mut query);
    }
    let query = fixed.into_iter().map(str::to_owned).chain(query.into_iter().map(pair)).collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));

    let mut headers = HeaderMap::new();
    for (parameter, value) in given(Place::Header) {
        let wrong = || format!("{:?} has a character that a header can't hold", parameter.argument);
        let name: HeaderName = parameter.name.parse().map_err(|_| wrong())?;
        headers.insert(name, HeaderValue::from_str(&items(value, parameter.style).join(",")).map_err(|_| wrong())?);
    }
    let body = operation.body.as_ref().zip(input.get(BODY).filter(|body| !body.is_null()));
    if let Some((body, _)) = body {
        headers.insert(CONTENT_TYPE, body.media_type.parse().map_err(|_| "its body's media type can't be sent")?);
    }
    Ok(Request { url, headers, body: body.map(|(body, value)| encoded(body, value)).transpose()? })
}

/// A path with its parameters in their places.
fn filled(template: &str, operation: &Operation, input: &Value) -> Result<String, String> {
    let (mut path, mut end) = (String::new(), 0);
    for found in PLACEHOLDER.captures_iter(template) {
        let parameter = operation.parameters.iter().find(|it| it.place == Place::Path && it.name == found[1]);
        let Parameter { argument, style, .. } = parameter.expect("every placeholder has a parameter");
        let items = items(&input[argument], *style);
        // Without it the path would be another operation's, such as that of the whole collection.
        if items.iter().all(|item| item.trim_matches(['/', '\\', ' ']).is_empty()) {
            return Err(format!("{argument:?} is a part of the path, so it can't be empty"));
        }
        if items.iter().any(|item| climbs(item)) {
            return Err(format!("{argument:?} is a part of the path, so it can't hold `.` or `..` as a step"));
        }
        let whole = found.get_match();
        path += &template[end..whole.start()];
        path += &items.iter().map(|item| escaped(item)).collect::<Vec<_>>().join(",");
        end = whole.end();
    }
    Ok(path + &template[end..])
}

/// An exploded object's fields become parameters, and mustn't stand in for any other.
fn check_fields<'a>(
    parameter: &Parameter,
    mut names: impl Iterator<Item = &'a String>,
    operation: &Operation,
    fixed: &str,
) -> Result<(), String> {
    let others = operation.parameters.iter().filter(|it| it.place == Place::Query && it.name != parameter.name);
    let mut taken: Vec<_> = others.map(|it| it.name.clone()).chain([METHOD_OVERRIDE.to_owned()]).collect();
    taken.extend(url::form_urlencoded::parse(fixed.as_bytes()).map(|(name, _)| name.into_owned()));
    // To many servers `key[]` is `key`.
    let is_taken = |name: &str| taken.iter().any(|it| it.eq_ignore_ascii_case(name.split('[').next().unwrap_or(name)));
    match names.find(|name| is_taken(name)) {
        Some(name) => Err(format!("{:?} can't have a field named {name:?}", parameter.argument)),
        None => Ok(()),
    }
}

fn encoded(body: &Body, value: &Value) -> Result<String, String> {
    let styles = match &body.format {
        Format::Json => return Ok(value.to_string()),
        Format::Text => return Ok(text(value)),
        Format::Form(styles) => styles,
    };
    let mut pairs = Pairs::new();
    for (name, value) in value.as_object().ok_or("\"body\" is a form, so it must be an object")? {
        if name == METHOD_OVERRIDE {
            return Err(format!("\"body\" can't have a field named {name:?}"));
        }
        // An object's fields stay under its name, where they can't stand in for the form's others.
        let style = match styles.get(name) {
            None if value.is_object() => Style::Json,
            Some(Style::Exploded) if value.is_object() => Style::Nested,
            style => style.copied().unwrap_or(Style::Exploded),
        };
        write(&escaped(name), value, style, &mut pairs);
    }
    Ok(pairs.into_iter().map(pair).collect::<Vec<_>>().join("&"))
}

/// Adds one value to a query or a form. `name` is escaped already.
fn write(name: &str, value: &Value, style: Style, pairs: &mut Pairs) {
    let own = |name: &str, value: &Value| (name.to_owned(), escaped(&text(value)));
    match (style, value) {
        (_, Value::Null) => {}
        (Style::Exploded, Value::Array(items)) => pairs.extend(items.iter().map(|item| own(name, item))),
        (Style::Exploded, Value::Object(fields)) => pairs.extend(fields.iter().map(|(key, it)| own(&escaped(key), it))),
        (Style::Nested, Value::Array(items)) => {
            items.iter().enumerate().for_each(|(at, item)| write(&format!("{name}%5B{at}%5D"), item, style, pairs));
        }
        (Style::Nested, Value::Object(fields)) => {
            fields.iter().for_each(|(key, item)| write(&format!("{name}%5B{}%5D", escaped(key)), item, style, pairs));
        }
        _ => {
            let joint = match style {
                Style::Joined(joint) if joint != ',' => escaped(&joint.to_string()),
                _ => ",".into(),
            };
            let items: Vec<_> = items(value, style).iter().map(|item| escaped(item)).collect();
            pairs.push((name.to_owned(), items.join(&joint)));
        }
    }
}

/// The parts of a value that is written as one list.
fn items(value: &Value, style: Style) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        _ if style == Style::Json => vec![value.to_string()],
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, item)| [key.clone(), text(item)]).collect(),
        _ => vec![text(value)],
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn pair((name, value): (String, String)) -> String {
    format!("{name}={value}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::document::Document;
    use super::super::operation::{Fixed, all};
    use super::*;

    fn request(operation: Value, input: Value) -> Result<Request, String> {
        let document = json!({ "openapi": "3.1.0", "paths": { "/files/{id}": { "post": operation } } });
        let base = Url::parse("https://api.test/v1/?key=k").unwrap();
        let fixed = Fixed { url: Some(base.clone()), headers: vec!["X-Tenant".into()] };
        let operation = all(&Document::parse(document.to_string()).unwrap(), &fixed).remove(0);
        build(&operation.map_err(|it| it.why)?, &base, &input)
    }

    #[test]
    fn a_path_parameter_stays_one_segment_of_its_path() {
        let url = |id: Value| request(json!({}), json!({ "id": id })).map(|it| it.url.to_string());
        assert_eq!(url(json!("a/b?c#d@e")).unwrap(), "https://api.test/v1/files/a%2Fb%3Fc%23d%40e?key=k");
        assert_eq!(url(json!("%2e%2e")).unwrap(), "https://api.test/v1/files/%252e%252e?key=k");
        assert_eq!(url(json!("//other.test")).unwrap(), "https://api.test/v1/files/%2F%2Fother.test?key=k");
        for id in [
            json!(".."),
            json!("."),
            json!("a/../b"),
            json!("..\\b"),
            json!([".."]),
            json!(""),
            json!("/"),
            json!(null),
        ] {
            assert!(url(id.clone()).unwrap_err().contains("part of the path"), "{id}");
        }
    }

    #[test]
    fn each_style_of_query_is_written_as_the_specification_says() {
        let (list, object) = (json!(["a&b", 2]), json!({ "x": 1, "y": { "z": [true] } }));
        for (mut parameter, value, wanted) in [
            (json!({}), &list, "q=a%26b&q=2"),
            (json!({ "explode": false }), &list, "q=a%26b,2"),
            (json!({ "style": "pipeDelimited" }), &list, "q=a%26b%7C2"),
            (json!({ "style": "spaceDelimited" }), &list, "q=a%26b%202"),
            (json!({}), &json!({ "x": 1 }), "x=1"),
            (json!({ "style": "deepObject" }), &object, "q%5Bx%5D=1&q%5By%5D%5Bz%5D%5B0%5D=true"),
            (json!({ "content": { "application/json": {} } }), &json!([1]), "q=%5B1%5D"),
        ] {
            parameter["name"] = "q".into();
            parameter["in"] = "query".into();
            let made = request(json!({ "parameters": [parameter] }), json!({ "id": 1, "q": value })).unwrap();
            assert_eq!(made.url.query().unwrap(), format!("key=k&{wanted}"));
        }
    }

    #[test]
    fn no_argument_sets_what_the_configuration_does_or_adds_a_header() {
        let places =
            [("key", "query"), ("q", "query"), ("x-tenant", "header"), ("Host", "header"), ("X-Note", "header")];
        let operation = json!({ "parameters": places.map(|(name, place)| json!({ "name": name, "in": place })) });
        let input = json!({ "id": 1, "key": "mine", "x-tenant": "other", "Host": "other.test", "X-Note": "hi" });
        let made = request(operation.clone(), input).unwrap();
        assert_eq!(made.url.query(), Some("key=k"));
        assert_eq!(Vec::from_iter(made.headers.keys()), ["x-note"]);
        for input in [
            json!({ "id": 1, "X-Note": "hi\r\nX-Tenant: other" }),
            json!({ "id": 1, "q": { "key[]": "mine" } }),
            json!({ "id": 1, "q": { "_method": "DELETE" } }),
        ] {
            assert!(request(operation.clone(), input.clone()).is_err(), "{input}");
        }
    }

    #[test]
    fn a_form_is_written_in_its_fields_styles() {
        let form = json!({ "encoding": { "meta": { "style": "deepObject" } } });
        let operation = json!({ "requestBody": { "content": { "application/x-www-form-urlencoded": form } } });
        let body = json!({ "name": "a b&c", "tags": [1, 2], "meta": { "k": "v" }, "other": { "k": 1 } });
        let made = request(operation, json!({ "id": 1, "body": body })).unwrap();
        assert_eq!(made.body.unwrap(), "name=a%20b%26c&tags=1&tags=2&meta%5Bk%5D=v&other=%7B%22k%22%3A1%7D");
    }
}
