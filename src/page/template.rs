//! A template of the waiting page, compiled and tried out. `docs/page.md` lists the variables.

use minijinja::{Environment, UndefinedBehavior, Value};

use crate::log::Throttle;

/// The name's ending turns on HTML escaping.
const NAME: &str = "page.html";
/// The id of an element in `{{ head }}`.
pub const HEAD_MARK: &str = "ropeline-data";

pub struct Template {
    environment: Environment<'static>,
    /// It has tags of its own for link previews.
    pub(super) has_preview: bool,
    pub(super) failure_warning: Throttle,
}

impl Template {
    pub(super) fn compile(source: &str) -> Result<Self, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment
            .add_template_owned(NAME, source.to_owned())
            .map_err(|error| format!("is not a valid template: {error}{}", hint(source)))?;
        Ok(Self { environment, has_preview: source.contains("og:"), failure_warning: Throttle::default() })
    }

    /// Finds a mistake before a visitor does. The first of the `samples` is a visitor in line.
    pub(super) fn try_out(&self, samples: &[Value]) -> Result<(), String> {
        let Some(usual) = samples.first() else { return Ok(()) };
        if let Some(name) = self.unknown_name(usual) {
            let known = usual.try_iter().into_iter().flatten().map(|name| name.to_string());
            let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(known, &name));
            let nearest = nearest.filter(|known| strsim::damerau_levenshtein(known, &name) <= 2);
            let guess = nearest.map(|known| format!(". Did you mean `{known}`?")).unwrap_or_default();
            return Err(format!("uses `{name}`, which is not one of the page's variables{guess}"));
        }
        let render = |sample: &Value| {
            self.render(sample.clone())
                .map_err(|error| format!("cannot be rendered: {error}. Check its variables"))
        };
        if !render(usual)?.contains(HEAD_MARK) {
            return Err(
                "must have {{ head }} inside its <head>, or the page would never let its visitor in".into()
            );
        }
        samples.iter().try_for_each(|sample| render(sample).map(drop))
    }

    /// In any branch, also one that no sample takes.
    fn unknown_name(&self, variables: &Value) -> Option<String> {
        let template = self.environment.get_template(NAME).ok()?;
        let is_known = |path: &str| {
            let mut names = path.split('.');
            let first = names.next().unwrap_or_default();
            let value = variables.get_attr(first).unwrap_or_default();
            let value = match names.next() {
                Some(label) if first == "labels" => value.get_attr(label).unwrap_or_default(),
                _ => value,
            };
            !value.is_undefined() || self.environment.globals().any(|(global, _)| global == first)
        };
        let unknown = template.undeclared_variables(true).into_iter().filter(|path| !is_known(path));
        unknown.filter(|path| !is_provided_for(template.source(), path)).min()
    }

    pub(super) fn render(&self, variables: Value) -> Result<String, minijinja::Error> {
        self.environment.get_template(NAME)?.render(variables)
    }
}

/// Whether the template sets this name itself in some branch, or allows for its being undefined.
fn is_provided_for(source: &str, path: &str) -> bool {
    let tags = source.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(tag, _)| tag);
    let first = path.split('.').next().filter(|first| *first != "labels").unwrap_or(path);
    tags.into_iter().any(|tag| {
        let is_in_name = |character: char| character.is_alphanumeric() || "_.".contains(character);
        let words: Vec<_> =
            tag.split(|character| !is_in_name(character)).filter(|word| !word.is_empty()).collect();
        let is_it = |word: &str| word == path || word == first;
        words.windows(2).any(|pair| match *pair {
            ["set" | "macro" | "if" | "elif" | "not" | "and" | "or", name] if is_it(name) => true,
            [name, "is" | "or" | "default" | "d"] => is_it(name),
            _ => false,
        })
    })
}

fn hint(source: &str) -> &'static str {
    if source.contains("{#") {
        ". {# starts a comment, also in CSS such as {#id. Put a space after the brace, or wrap the CSS in \
         {% raw %} and {% endraw %}"
    } else {
        ". If a script or a style has {{ or {%, wrap it in {% raw %} and {% endraw %}"
    }
}
