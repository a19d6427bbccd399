//! One GraphQL document: the fields that it asks for, and the keys under which the answer will have them.

use apollo_parser::{Parser, cst};
use foldhash::{HashMap, HashSet};

const MAX_DEPTH: usize = 64;
const MAX_TOKENS: usize = 20_000;

#[derive(Default)]
pub struct Document {
    pub operations: Vec<Operation>,
    fragments: HashMap<String, Vec<Selection>>,
}

pub struct Operation {
    pub is_mutation: bool,
    selections: Vec<Selection>,
}

struct Selection {
    /// It has a directive such as `@skip`, or its inline fragment has.
    is_conditional: bool,
    kind: Kind,
}

enum Kind {
    Field { name: String, key: String, inner: Vec<Selection> },
    Fragment(String),
}

#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub name: &'a str,
    /// Its alias, or else its name.
    pub key: &'a str,
    is_conditional: bool,
    inner: &'a [Selection],
}

impl Document {
    pub fn parse(text: &str) -> Option<Self> {
        let tree = Parser::new(text).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
        if tree.errors().next().is_some() {
            return None;
        }
        let mut document = Self::default();
        for definition in tree.document().definitions() {
            match definition {
                cst::Definition::OperationDefinition(operation) => {
                    let is_mutation =
                        operation.operation_type().and_then(|kind| kind.mutation_token()).is_some();
                    let selections = read_selections(operation.selection_set(), false)?;
                    document.operations.push(Operation { is_mutation, selections });
                }
                cst::Definition::FragmentDefinition(fragment) => {
                    let name = fragment.fragment_name()?.name()?.text().to_string();
                    let selections = read_selections(fragment.selection_set(), false)?;
                    document.fragments.entry(name).or_default().extend(selections);
                }
                _ => return None,
            }
        }
        Some(document)
    }

    pub fn top_fields<'a>(&'a self, operation: &'a Operation) -> Vec<Selected<'a>> {
        self.fields_in(vec![(&operation.selections[..], false)])
    }

    /// With their fragments followed, each once. Each list comes with whether it is conditional.
    fn fields_in<'a>(&'a self, mut unread: Vec<(&'a [Selection], bool)>) -> Vec<Selected<'a>> {
        let (mut fields, mut followed) = (Vec::new(), HashSet::default());
        while let Some((list, is_all_conditional)) = unread.pop() {
            for selection in list {
                let is_conditional = is_all_conditional || selection.is_conditional;
                match &selection.kind {
                    Kind::Field { name, key, inner } => {
                        fields.push(Selected { name, key, is_conditional, inner })
                    }
                    Kind::Fragment(name) if followed.insert((name, is_conditional)) => {
                        unread.extend(self.fragments.get(name).map(|list| (&list[..], is_conditional)));
                    }
                    Kind::Fragment(_) => {}
                }
            }
        }
        fields
    }

    /// One key for each of the nested `names`, below the field that has `key` among `fields`. None unless the
    /// answer is sure to have that field under that key whenever it has the outer one.
    pub fn keys_below<'a>(
        &'a self,
        fields: &[Selected<'a>],
        key: &str,
        names: &[&str],
    ) -> Option<Vec<String>> {
        let Some((name, rest)) = names.split_first() else { return Some(Vec::new()) };
        let merged: Vec<&Selected<'a>> = fields.iter().filter(|field| field.key == key).collect();
        let lists = merged.iter().map(|field| (field.inner, field.is_conditional && merged.len() > 1));
        let inner = self.fields_in(lists.collect());
        if inner.is_empty() {
            // A scalar that holds JSON has no aliases.
            return Some(names.iter().map(|name| (*name).to_owned()).collect());
        }
        let key = inner.iter().find(|field| field.name == *name && !field.is_conditional)?.key;
        if inner.iter().any(|field| field.key == key && field.name != *name) {
            return None;
        }
        Some([vec![key.to_owned()], self.keys_below(&inner, key, rest)?].concat())
    }
}

fn read_selections(set: Option<cst::SelectionSet>, is_all_conditional: bool) -> Option<Vec<Selection>> {
    let mut list = Vec::new();
    for selection in set.iter().flat_map(cst::SelectionSet::selections) {
        let (directives, kind) = match selection {
            cst::Selection::Field(field) => {
                let name = field.name()?.text().to_string();
                let alias = field.alias().and_then(|alias| alias.name());
                let key = alias.map_or_else(|| name.clone(), |alias| alias.text().to_string());
                (
                    field.directives(),
                    Kind::Field { name, key, inner: read_selections(field.selection_set(), false)? },
                )
            }
            cst::Selection::FragmentSpread(spread) => {
                (spread.directives(), Kind::Fragment(spread.fragment_name()?.name()?.text().to_string()))
            }
            cst::Selection::InlineFragment(fragment) => {
                let is_conditional = is_all_conditional || fragment.directives().is_some();
                list.extend(read_selections(fragment.selection_set(), is_conditional)?);
                continue;
            }
        };
        list.push(Selection { is_conditional: is_all_conditional || directives.is_some(), kind });
    }
    Some(list)
}
