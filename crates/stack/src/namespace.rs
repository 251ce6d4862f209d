//! The namespace of a stack's environment, which may be a template and which `-n` may not contradict.

use ashore_deploy::AppId;
use ashore_manifest::Template;
use ashore_report::{Failure, FieldPath};

use crate::{Stack, stack::is_a_template};

impl Stack {
    fn own_placement(&self) -> Option<usize> {
        let own = self.own_environment()?;
        self.placements.iter().position(|placement| placement.environment == own)
    }

    /// That of its target or its environment, as it is written.
    fn placed_namespace(&self) -> Option<&String> {
        self.placements.get(self.own_placement()?)?.namespace.as_ref()
    }

    fn namespace_template(&self) -> Option<Template<'_>> {
        let (written, field) = match self.placed_namespace() {
            Some(own) => (own, self.environment_place().key("namespace")),
            None => (self.file_namespace.as_ref()?, FieldPath::parse("namespace")),
        };
        is_a_template(written)
            .then(|| Template::within(&self.file, written, self.origin.locate(&field).line.unwrap_or(1)))
    }

    /// Whether the variable `name` has a say in where the environment is.
    pub(crate) fn is_placed_by(&self, name: &str) -> bool {
        let top = name.split('.').next().unwrap_or(name);
        self.namespace_template().is_some_and(|template| template.mentions(top))
    }

    /// Once all its variables are known.
    pub(crate) fn settle_namespace(&mut self) -> Result<(), Failure> {
        let Some(template) = self.namespace_template() else { return self.check_given_namespace() };
        let name = template.render(&self.variables)?;
        if let Err(fix) = AppId::check_name(&name) {
            let cause = format!("the stack's namespace comes out as \"{name}\", which cannot be used");
            return Err(Failure::usage(cause, format!("check its variables: {fix}")));
        }
        if let Some(given) = self.given.namespace.as_ref().filter(|given| **given != name) {
            return Err(Failure::usage(format!("-n says {given}, and the stack says {name}"), "leave out -n"));
        }
        (self.namespace, self.has_templated_namespace) = (Some(name), true);
        self.set_stack_variable();
        Ok(())
    }

    /// `-n` may take the place of the stack's own namespace, and not of that of an environment or a target.
    fn check_given_namespace(&self) -> Result<(), Failure> {
        let (Some(given), Some(own)) = (&self.given.namespace, self.own_environment()) else { return Ok(()) };
        match (self.placed_namespace(), &self.file_namespace) {
            (Some(named), _) if named != given => {
                Err(Failure::usage(format!("-n says {given}, and {own} says {named}"), "leave out -n"))
            }
            (None, Some(named)) if named != given => {
                self.reporter.note(format!("-n {given} takes the place of the stack's namespace {named} for {own}"));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
