//! Charts that a site can take from a mirror of its own.

/// The `repo`, `chart` and `version` options of `helm::release`.
fn chart(repo, name, version) {
    let mirror = param("chart_mirror", "", "One repository that holds every chart", #{
        pattern: `((https?|oci)://\S+)?`,
        remember: true,
    });
    #{ repo: if mirror == "" { repo } else { mirror }, chart: name, version: version }
}
