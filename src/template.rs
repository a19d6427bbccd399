//! A template of the waiting page, compiled and tried out. `docs/page.md` lists the variables.

use std::sync::Arc;

use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::log::Throttle;

/// The name's ending turns on HTML escaping.
const NAME: &str = "page.html";
/// The id of an element in `{{ head }}`.
const HEAD_MARK: &str = "ropeline-data";

#[derive(Clone)]
pub struct Template {
    environment: Arc<Environment<'static>>,
    pub failure_warning: Arc<Throttle>,
}

impl Template {
    /// Renders a sample too, so that a misspelt variable is found before a visitor finds it.
    pub fn new(source: &str) -> Result<Self, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment
            .add_template_owned(NAME, source.to_owned())
            .map_err(|error| format!("is not a valid template: {error}"))?;
        let template = Self { environment: Arc::new(environment), failure_warning: Arc::default() };
        let page = template
            .render(sample_variables())
            .map_err(|error| format!("cannot be rendered: {error}. Check its variables"))?;
        if !page.contains(HEAD_MARK) {
            return Err(
                "must have {{ head }} inside its <head>, or the page would never let its visitor in".into()
            );
        }
        Ok(template)
    }

    pub fn render(&self, variables: Value) -> Result<String, minijinja::Error> {
        self.environment.get_template(NAME)?.render(variables)
    }
}

/// A visitor in a long line. A test of the page checks that a real one has the same variables.
pub fn sample_variables() -> Value {
    context! {
        head => Value::from_safe_string(format!("<script id=\"{HEAD_MARK}\"></script>")),
        lang => "en",
        room => "shop",
        state => "waiting",
        title => "Waiting room",
        message => "",
        logo => "",
        color => "",
        headline => "You’re in line",
        detail => "Keep this page open.",
        notice => "",
        position => "12,000",
        waiting => "48,211",
        wait => "about 3 min",
        progress => 0,
        labels => context! {
            position => "Your place",
            waiting => "In line",
            wait => "Estimated wait",
            progress => "Progress",
            back => "Go back",
            again => "Try again",
        },
    }
}
