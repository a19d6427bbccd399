//! What an operator can do to a room.

use tokio::time::{Duration, sleep, timeout};

use super::Room;
use super::view::{Settings, View};
use crate::line::model::{AttemptId, Change, Id, Number};
use crate::line::store::{Adjusted, Adjustment, Figures, Sale, SaleId, Stored, SupportRequest, Whereabouts};
use crate::line::token::Scope;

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

    pub fn invitation_scope(&self) -> Scope<'_> {
        Scope { room: &self.name, follows_removal: self.view.load().settings.follows_removal }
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
        let request = &AttemptId(Id::random());
        let at = self.step(|view| async move { self.store.reset(view.call(), request).await }).await?;
        self.figures_since(at).await;
        Ok(())
    }

    async fn figures_since(&self, change: Number) {
        self.until_figures(|figures| {
            figures.change_marker.is_some_and(|change_marker| change_marker.version.last >= change)
        })
        .await;
    }

    /// Gets figures and counts that are newer than this call, if the store is there.
    pub async fn refresh(&self) {
        let asked_at = self.now();
        self.until_figures(|figures| figures.now > asked_at).await;
        self.survey(false).await;
    }

    pub(super) async fn until_figures(&self, are_good: impl Fn(&Figures) -> bool) {
        self.usage.note();
        let is_pending = |view: &View| view.outage.is_none() && !are_good(&view.figures);
        let shown = async {
            while is_pending(&self.view.load()) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = timeout(FIGURES_WAIT, shown).await;
    }

    pub async fn sales(&self, after: &SaleId) -> Stored<Vec<Sale>> {
        self.step(|_| self.store.sales(after)).await
    }

    pub async fn support(&self, request: SupportRequest) -> Stored<Whereabouts> {
        self.usage.note();
        self.step(|view| async move { self.store.support(view.call(), &request).await }).await
    }

    pub async fn history(&self) -> Stored<Vec<String>> {
        self.step(|view| async move { self.store.history(view.call()).await }).await
    }
}
