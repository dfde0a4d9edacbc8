//! What goes into a run and what comes out of it: parameters, secrets, the stack's name and its outputs.

use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::library::Call;
use crate::run::locked;
use crate::variables::{Parameter, ParameterOptions};
use crate::{Context as _, Data, Library, Result, StackName};

const BCRYPT_COST: u32 = 10;

pub(super) fn declare(library: &mut Library) {
    library
        .builtin("param(name, fallback, help, options?)", param)
        .doc(
            "A variable that the user may set. It has the type of its fallback; a fallback of `()` makes it required. \
             The arguments must be literals.",
        )
        .example(r#"let masters = param("masters", 3, "Control planes", #{ choices: [1, 3, 5], remember: true });"#);
    library
        .builtin("secret(name)", secret)
        .doc(
            "The value of `HL_SECRET_<NAME>`, of the file in `HL_SECRET_<NAME>_FILE`, of the command in \
             `HL_SECRET_<NAME>_COMMAND`, in `HL_SECRETS_FILE`, or what `hl secret set` stored. It is masked in all output.",
        )
        .example(r#"let token = secret("api_token");"#);
    library
        .builtin("password(name)", password)
        .doc("That secret if it is given, else a password generated once for the stack. `hl secret show` prints it.")
        .example(r#"let admin = password("admin");"#);
    library
        .builtin("bcrypt(password)", bcrypt)
        .doc("A bcrypt hash that is the same on every run of this stack, so that it never shows as a change.")
        .example(r#"let hash = bcrypt(password("admin"));"#);
    library
        .builtin("stack(name)", stack)
        .doc("Names the stack, unless `--stack` does. It must come before any resource, password or remembered variable.")
        .example(r#"stack("edge-" + param("site", "home", "The site"));"#);
    library
        .builtin("output(name, value)", output)
        .doc("Shows a value in the closing summary, and keeps it for `hl output`.")
        .example(r#"output("url", "http://example.test");"#);
    library
        .builtin("outputs(stack)", outputs)
        .doc("Another stack's outputs, as a map. Secrets in them stay masked.")
        .example(r#"let kubeconfig = outputs("cluster").kubeconfig;"#);
}

fn param(call: &Call, name: String, fallback: Data, help: String, options: Option<ParameterOptions>) -> Result<Value> {
    let parameter = Parameter::new(name, fallback.0, help, options.unwrap_or_default());
    call.cx.run.settings.variables.value(&call.cx, &parameter)
}

fn secret(call: &Call, name: String) -> Result<String> {
    call.cx.run.secret(&name, false)
}

fn password(call: &Call, name: String) -> Result<String> {
    call.cx.run.secret(&name, true)
}

fn bcrypt(call: &Call, password: String) -> Result<String> {
    if !crate::known(&password) {
        return Ok(call.cx.unknown());
    }
    // The salt is public in the hash, so it must not derive from the password.
    let digest = Sha256::digest(call.cx.mark()?.id);
    let salt = std::array::from_fn(|index| digest[index]);
    let hash =
        bcrypt::non_truncating_hash_with_salt(password, BCRYPT_COST, salt).context("cannot hash the password")?;
    let hash = hash.format_for_version(bcrypt::Version::TwoA);
    call.cx.mask(&hash);
    Ok(hash)
}

fn stack(call: &Call, name: StackName) -> Result<()> {
    call.cx.run.open_stack_as(name)
}

fn output(call: &Call, name: String, value: Data) -> Result<()> {
    locked(&call.cx.run.outputs).insert(name, value.0);
    Ok(())
}

fn outputs(call: &Call, stack: StackName) -> Result<Value> {
    let (run, view) = (&call.cx.run, call.cx.run.settings.store.view(&stack)?);
    let secret = |name: &str| view.secret(name).inspect(|value| run.learn_secret(&format!("{stack}/{name}"), value));
    let output = |(name, masked): (String, Value)| {
        let value = view.output_with(&name, &secret)?;
        locked(&run.masker).add_hidden(&value, &masked);
        Ok((name, value))
    };
    view.outputs()?.into_iter().map(output).collect()
}
