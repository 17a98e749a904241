//! `export`, `local`, `declare` and `unset`.

use super::Options;
use crate::shell::{Flow, Shell, Stop, Value, Variable, unsupported};
use crate::text::{UNKNOWN, is_known};

pub(super) fn declare(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "a A x g i r")?;
    let assignments = std::mem::take(&mut shell.frame.declarations);
    if assignments.is_empty() && options.operands.is_empty() {
        return shell.print(UNKNOWN.to_string());
    }
    if options.has("r") || shell.frame.name == "readonly" {
        let is_reassigned = |name: &str| shell.command.source.matches(&format!("{name}=")).count() > 1;
        if assignments.iter().any(|assignment| is_reassigned(&assignment.name)) {
            return unsupported("assigning to a read-only variable");
        }
    }
    for operand in &options.operands {
        let (name, value) =
            operand.split_once('=').map_or((operand.as_str(), None), |(name, value)| (name, Some(value)));
        if !is_known(name) {
            shell.state.has_unknown_variables = true;
            continue;
        }
        let outer = make_local(shell, name, &options);
        if outer && (!shell.is_zsh() || value.is_none()) {
            shell.variable_mut(name).value = Value::Unset;
        }
        give_attributes(shell, name, &options);
        value.map(|value| shell.set_variable(name, value.into())).transpose()?;
    }
    for assignment in &assignments {
        // The right side still sees the outer variable.
        make_local(shell, &assignment.name, &options);
        give_attributes(shell, &assignment.name, &options);
        shell.assign(assignment)?;
    }
    Ok(())
}

/// True if this hides an outer variable for the rest of the function.
fn make_local(shell: &mut Shell, name: &str, options: &Options) -> bool {
    let state = &mut shell.state;
    let is_local = !matches!(shell.frame.name.as_str(), "export" | "readonly") && !options.has("g");
    match state.hidden.last_mut() {
        Some(hidden) if is_local && !hidden.iter().any(|(known, _)| known == name) => {
            hidden.push((name.into(), state.variables.get(name).cloned()));
            true
        }
        _ => false,
    }
}

fn give_attributes(shell: &mut Shell, name: &str, options: &Options) {
    let exports = options.has("x") || shell.frame.name == "export";
    // `export PATH="$PATH:…"` must still find the value from the environment.
    let value = if exports { shell.lookup(name, false) } else { Value::Unset };
    let variable = shell.state.variables.entry(name.into()).or_insert(Variable { value, ..Variable::default() });
    variable.exported |= exports;
    variable.integer |= options.has("i");
    if options.has("A") && !matches!(variable.value, Value::Keyed(_)) {
        variable.value = Value::Keyed(Default::default());
    }
}

pub(super) fn unset(shell: &mut Shell, arguments: &[String]) -> Flow {
    let options = Options::leading(arguments, "v f")?;
    for operand in &options.operands {
        if !is_known(operand) {
            return Err(Stop::Unknown);
        } else if options.has("f") {
            shell.state.functions.remove(operand);
        } else if let Some((name, index)) = operand.strip_suffix(']').and_then(|operand| operand.split_once('[')) {
            let subscript = shell.subscript(name, index.into())?;
            let left = shell.is_zsh().then(String::new);
            shell.set_element(name, subscript, left);
        } else {
            *shell.variable_mut(operand) = Variable::default();
        }
    }
    Ok(())
}
