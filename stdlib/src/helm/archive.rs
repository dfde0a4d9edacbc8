//! Reads packaged charts.

use std::collections::BTreeMap;
use std::io::Read as _;

use hl_engine::{Context as _, Result, yaml};
use serde_json::Value;

use crate::k8s::json::Fields as _;

type Files = BTreeMap<String, Vec<u8>>;

/// The `wanted` files of a gzipped tar archive, by their names below its top folder.
pub fn files(archive: &[u8], wanted: impl Fn(&str) -> bool) -> Result<Files> {
    let read = || -> std::io::Result<Files> {
        let mut files = Files::new();
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if let Some((_, name)) = path.split_once('/').filter(|(_, name)| wanted(name)) {
                entry.read_to_end(files.entry(name.to_owned()).or_default())?;
            }
        }
        Ok(files)
    };
    read().context("cannot read the archive")
}

/// What an install with these values would take from `crds/`. `helm show crds` adds those of disabled subcharts.
pub fn definitions(chart: &[u8], values: &Value) -> Result<Vec<Value>> {
    let files = files(chart, |name| [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)))?;
    let mut found = Vec::new();
    collect(&files, "", std::slice::from_ref(values), &mut found)?;
    found.retain(|object| object.text("/kind") == "CustomResourceDefinition");
    Ok(found)
}

/// `given` holds the values that reach the chart in `folder` from above, the strongest first.
fn collect(files: &Files, folder: &str, given: &[Value], found: &mut Vec<Value>) -> Result<()> {
    let parse = |name: &str| {
        let text = files.get(name).map(|content| String::from_utf8_lossy(content)).unwrap_or_default();
        yaml::parse_all(&text)
            .map_err(|error| hl_engine::Error::new(format!("cannot read the chart's {name}: {error}")))
    };
    for name in files.keys().filter(|name| name.starts_with(&format!("{folder}crds/"))) {
        found.extend(parse(name)?);
    }

    // Helm takes values files that a strict reader refuses, such as one with a key twice.
    let lenient = |name: &str| parse(&format!("{folder}{name}")).ok().and_then(|mut all| all.pop()).unwrap_or_default();
    let (metadata, values) = (lenient("Chart.yaml"), [given, &[lenient("values.yaml")]].concat());
    let prefix = format!("{folder}charts/");
    let subcharts = files.keys().filter_map(|name| name.strip_prefix(&prefix)?.strip_suffix("/Chart.yaml"));
    for subchart in subcharts.filter(|name| !name.contains('/')) {
        let mut uses = metadata.items("/dependencies").iter().filter(|it| it["name"] == subchart).peekable();
        let used = if uses.peek().is_none() { Some(&Value::Null) } else { uses.find(|it| is_enabled(it, &values)) };
        if let Some(dependency) = used {
            let key = dependency["alias"].as_str().unwrap_or(subchart);
            let given: Vec<Value> = values.iter().map(|layer| layer[key].clone()).collect();
            collect(files, &format!("{prefix}{subchart}/"), &given, found)?;
        }
    }
    Ok(())
}

fn is_enabled(dependency: &Value, values: &[Value]) -> bool {
    let switch =
        |path: &str| values.iter().find_map(|layer| layer.at(&format!("/{}", path.replace('.', "/"))).as_bool());
    let by_tag = dependency.items("/tags").iter().filter_map(|tag| switch(&format!("tags.{}", tag.as_str()?)));
    dependency.text("/condition").split(',').map(str::trim).find_map(switch).or(by_tag.max()).unwrap_or(true)
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    pub fn pack(files: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, format!("top/{name}"), text.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn a_disabled_subchart_gives_no_definitions() {
        let definition = |name| format!("{{kind: CustomResourceDefinition, metadata: {{name: {name}}}}}");
        let chart = pack(&[
            ("Chart.yaml", "dependencies: [{name: extra, condition: extra.enabled, tags: [more]}]"),
            ("values.yaml", "tags: {more: false}"),
            ("crds/own.yaml", &definition("own")),
            ("templates/crds/not.yaml", "{{ not yaml"),
            ("charts/extra/Chart.yaml", ""),
            ("charts/extra/crds/extra.yaml", &definition("extra")),
        ]);
        for (values, expected) in [
            (json!({}), vec!["own"]),
            (json!({ "tags": { "more": true } }), vec!["own", "extra"]),
            (json!({ "extra": { "enabled": true } }), vec!["own", "extra"]),
            (json!({ "extra": { "enabled": false }, "tags": { "more": true } }), vec!["own"]),
        ] {
            let found = definitions(&chart, &values).unwrap();
            assert_eq!(found.iter().map(Value::name).collect::<Vec<_>>(), expected, "{values}");
        }
    }
}
