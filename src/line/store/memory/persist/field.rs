//! What a field must do to be saved, and the macro that asks it of every field of a struct.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes::{Changes, Entries};

pub trait Persist {
    /// It has been neither loaded nor saved. It may have replaced one that was, so the room must be saved whole.
    fn is_new(&self) -> bool {
        false
    }

    /// Writes what has changed since the last time, or everything if it is new or `changes` are whole.
    fn save(&mut self, name: &str, changes: &mut Changes);

    /// Called for each of the room's logs. A field that was never saved stays as it is.
    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()>;

    fn finish_loading(&mut self) {}
}

impl<T: Serialize + DeserializeOwned> Persist for T {
    fn save(&mut self, name: &str, changes: &mut Changes) {
        changes.write(name, [((), Some(&*self))]);
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        entries.read(name, |(), value| *self = value)
    }
}

/// Declares a struct whose fields all outlast a restart. Their names are part of the data file's format.
macro_rules! persistent {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        const _: () = {
            use $crate::line::store::memory::persist::{Changes, Entries, Persist};

            impl Persist for $name {
                fn is_new(&self) -> bool {
                    $(Persist::is_new(&self.$field))||*
                }

                fn save(&mut self, name: &str, changes: &mut Changes) {
                    $(Persist::save(&mut self.$field, &[name, stringify!($field)].join("."), changes);)*
                }

                fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
                    $(Persist::load(&mut self.$field, &[name, stringify!($field)].join("."), entries)?;)*
                    Ok(())
                }

                fn finish_loading(&mut self) {
                    $(Persist::finish_loading(&mut self.$field);)*
                }
            }
        };
    };
}

pub(crate) use persistent;
