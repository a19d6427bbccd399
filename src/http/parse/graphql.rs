//! The GraphQL operations that a request may run.
//!
//! Every operation in every document counts, whichever one `operationName` picks.

use apollo_parser::{Parser, cst};
use foldhash::{HashMap, HashSet};
use http::HeaderMap;

use super::body::SentBody;
use super::fields::{Field, Fields, content_type};

const MAX_DOCUMENTS: usize = 100;
const MAX_DEPTH: usize = 64;
const MAX_TOKENS: usize = 20_000;
/// What Apollo, Relay, graphql-ruby, WPGraphQL and others call the id of a document that the server has stored.
const STORED_IDS: [&str; 10] = [
    "id",
    "doc_id",
    "docid",
    "documentid",
    "operationid",
    "queryid",
    "query_id",
    "namedquery",
    "hash",
    "sha256hash",
];

#[derive(Default)]
pub struct Operations {
    documents: Vec<Document>,
    /// The server may run one that we cannot see, such as a persisted query.
    may_have_more: bool,
}

#[derive(Default)]
struct Document {
    mutations: Vec<Selection>,
    /// Of queries and subscriptions.
    others: Vec<Selection>,
    fragments: HashMap<String, Vec<Selection>>,
}

enum Selection {
    Field(Selected),
    Fragment(String),
}

struct Selected {
    name: String,
    /// Its alias, or else its name.
    key: String,
    inner: Vec<Selection>,
}

impl Operations {
    /// `is_post` is for any method that a server would not answer with its playground.
    pub fn read(fields: &Fields, headers: &HeaderMap, body: &SentBody, is_post: bool) -> Self {
        let mut operations = Self::default();
        operations.add_fields(fields);
        // An upload has its JSON in a part of this name.
        if let Some(upload) = operations.unpack(fields, "operations") {
            operations.may_have_more |= !upload.list.iter().any(is_document);
            operations.add_fields(&upload);
        }
        if fields.may_be_odd_json {
            match content_type(headers).starts_with("application/graphql") {
                true => operations.add_document(&String::from_utf8_lossy(body.bytes().unwrap_or_default())),
                false => operations.may_have_more = true,
            }
        }
        let names_one = fields.list.iter().any(|field| matches!(&*field.name, "operationname" | "variables"));
        operations.may_have_more |= operations.documents.is_empty() && (is_post || names_one);
        operations
    }

    fn add_fields(&mut self, fields: &Fields) {
        let mut items_with_document = HashSet::default();
        for field in fields.list.iter().filter(|field| is_document(field)) {
            items_with_document.insert(field.item);
            self.add_document(&field.value);
        }
        let lacks_document = |field: &Field| field.item > 0 && !items_with_document.contains(&field.item);
        let extensions = self.unpack(fields, "extensions").unwrap_or_default();
        self.may_have_more |= fields.may_have_more
            || extensions.list.iter().any(names_stored_document)
            || fields.list.iter().any(|field| names_stored_document(field) || lacks_document(field));
    }

    /// The JSON that a form or a URL has as text under this name. No client sends two, so only one is parsed.
    fn unpack(&mut self, fields: &Fields, name: &str) -> Option<Fields> {
        let mut packed = fields.list.iter().filter(|field| field.name == name && !field.value.is_empty());
        let inner = Fields::of_json(&packed.next()?.value);
        self.may_have_more |= inner.is_none() || packed.next().is_some();
        inner
    }

    fn add_document(&mut self, text: &str) {
        let has_room = self.documents.len() < MAX_DOCUMENTS && !self.may_have_more;
        match has_room.then(|| Document::parse(text)).flatten() {
            Some(document) => self.documents.push(document),
            None => self.may_have_more = true,
        }
    }

    /// Whether a mutation may have one of these fields at its top.
    pub fn may_call(&self, names: &[String]) -> bool {
        let calls = |document: &Document| {
            document.fields_in([&document.mutations]).iter().any(|field| names.contains(&field.name))
        };
        self.may_have_more || self.documents.iter().any(calls)
    }

    pub fn surely_only_reads(&self) -> bool {
        !self.may_have_more && self.documents.iter().all(|document| document.mutations.is_empty())
    }

    /// For each of the nested fields in `names`, its keys in the answer's `data`. None if the request does not
    /// ask for it, or gives one of those keys to another field too.
    pub fn keys_along(&self, names: &[&str]) -> Option<Vec<Vec<String>>> {
        let at_top =
            |document| (document, Document::fields_in(document, [&document.mutations, &document.others]));
        let mut levels: Vec<(&Document, Vec<&Selected>)> = self.documents.iter().map(at_top).collect();
        let mut path = Vec::new();
        for name in names {
            let fields = || levels.iter().flat_map(|(_, fields)| fields);
            // A stored document, or a scalar that holds JSON, has no aliases that we know of.
            if fields().next().is_none() {
                path.push(vec![(*name).to_owned()]);
                continue;
            }
            let keys: HashSet<&String> =
                fields().filter(|field| field.name == *name).map(|field| &field.key).collect();
            if keys.is_empty() || fields().any(|field| field.name != *name && keys.contains(&field.key)) {
                return None;
            }
            let mut keys: Vec<String> = keys.into_iter().cloned().collect();
            keys.sort();
            path.push(keys);
            for (document, fields) in &mut levels {
                let inner =
                    fields.iter().copied().filter(|field| field.name == *name).map(|field| &field.inner);
                *fields = Document::fields_in(document, inner);
            }
        }
        Some(path)
    }
}

/// The last step of its name, unless it is among the variables. Rails takes a batch under `_json`.
fn own_name(field: &Field) -> Option<&str> {
    field.name.rsplit('[').next().filter(|_| !field.name.starts_with("variables["))
}

fn is_document(field: &Field) -> bool {
    own_name(field) == Some("query") || field.may_be_named("query")
}

fn names_stored_document(field: &Field) -> bool {
    !field.value.is_empty() && own_name(field).is_some_and(|name| STORED_IDS.contains(&name))
}

impl Document {
    fn parse(text: &str) -> Option<Self> {
        let tree = Parser::new(text).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
        if tree.errors().next().is_some() {
            return None;
        }
        let mut document = Self::default();
        for definition in tree.document().definitions() {
            let (list, selections) = match definition {
                cst::Definition::OperationDefinition(operation) => {
                    let is_mutation =
                        operation.operation_type().and_then(|kind| kind.mutation_token()).is_some();
                    let list = if is_mutation { &mut document.mutations } else { &mut document.others };
                    (list, operation.selection_set()?)
                }
                cst::Definition::FragmentDefinition(fragment) => {
                    let name = fragment.fragment_name()?.name()?.text().to_string();
                    (document.fragments.entry(name).or_default(), fragment.selection_set()?)
                }
                _ => return None,
            };
            add_selections(list, &selections)?;
        }
        Some(document)
    }

    /// With their fragments followed, each once.
    fn fields_in<'a>(&'a self, lists: impl IntoIterator<Item = &'a Vec<Selection>>) -> Vec<&'a Selected> {
        let mut unread: Vec<&Vec<Selection>> = lists.into_iter().collect();
        let (mut fields, mut followed) = (Vec::new(), HashSet::default());
        while let Some(list) = unread.pop() {
            for selection in list {
                match selection {
                    Selection::Field(field) => fields.push(field),
                    Selection::Fragment(name) if followed.insert(name) => {
                        unread.extend(self.fragments.get(name))
                    }
                    Selection::Fragment(_) => {}
                }
            }
        }
        fields
    }
}

fn add_selections(list: &mut Vec<Selection>, selections: &cst::SelectionSet) -> Option<()> {
    for selection in selections.selections() {
        match selection {
            cst::Selection::Field(field) => {
                let name = field.name()?.text().to_string();
                let alias =
                    field.alias().and_then(|alias| alias.name()).map(|alias| alias.text().to_string());
                let mut inner = Vec::new();
                field
                    .selection_set()
                    .iter()
                    .try_for_each(|selections| add_selections(&mut inner, selections))?;
                list.push(Selection::Field(Selected {
                    key: alias.unwrap_or_else(|| name.clone()),
                    name,
                    inner,
                }));
            }
            cst::Selection::FragmentSpread(spread) => {
                list.push(Selection::Fragment(spread.fragment_name()?.name()?.text().to_string()));
            }
            cst::Selection::InlineFragment(fragment) => add_selections(list, &fragment.selection_set()?)?,
        }
    }
    Some(())
}
