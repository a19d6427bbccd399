//! What an operator can do to a room.

use tokio::time::{Duration, sleep, timeout};

use super::Room;
use super::view::Settings;
use crate::queue::{Change, Number, VisitorId};
use crate::store::{Adjusted, Adjustment, Sale, SaleId, Stored};

/// A change has been made by now. Only the figures that show it are waited for.
const FIGURES_WAIT: Duration = Duration::from_secs(1);

impl Room {
    /// After a reload.
    pub fn configure(&self, settings: &Settings) {
        if *self.view.load().settings != *settings {
            self.edit_view(|view| view.settings = settings.clone().into());
            self.usage.note();
        }
    }

    pub(super) fn adopt_overrides(&self, Adjusted { at, overrides }: Adjusted) {
        self.edit_view(|view| {
            if view.seen.adjusted_at.is_some_and(|known| known >= at) {
                return;
            }
            if overrides != view.overrides {
                tracing::info!(room = self.name, %overrides, "the overrides in force have changed");
            }
            (view.seen.adjusted_at, view.overrides) = (Some(at), overrides);
        });
    }

    /// The store takes the result only if the overrides are still those that the change was applied to.
    pub async fn adjust(&self, change: &Change) -> Stored<()> {
        let adjusted = self.step(|view| async move {
            let overrides = change.applied_to(&view.overrides);
            let adjustment = Adjustment { overrides, resumes: change.set.paused == Some(false) };
            let at = self.store.adjust(view.call(), &adjustment).await?;
            Ok(Adjusted { at, overrides: adjustment.overrides })
        });
        let adjusted = adjusted.await?;
        let at = adjusted.at;
        self.adopt_overrides(adjusted);
        self.figures_since(at).await;
        Ok(())
    }

    pub async fn reset(&self) -> Stored<()> {
        let request = &VisitorId::random();
        let at = self.step(|view| async move { self.store.reset(view.call(), request).await }).await?;
        self.figures_since(at).await;
        Ok(())
    }

    async fn figures_since(&self, change: Number) {
        self.usage.note();
        let shows_change =
            || self.view.load().figures.pulse.is_some_and(|pulse| pulse.version.last >= change);
        let shown = async {
            while !shows_change() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = timeout(FIGURES_WAIT, shown).await;
    }

    pub async fn sales(&self, after: &SaleId) -> Stored<Vec<Sale>> {
        self.step(|view| async move { self.store.sales(view.call(), after).await }).await
    }

    pub async fn history(&self) -> Stored<Vec<String>> {
        self.step(|view| async move { self.store.history(view.call()).await }).await
    }
}
