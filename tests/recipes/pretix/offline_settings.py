"""pretix's own settings, except that mail goes into files and nothing is fetched from outside."""
import os

from pretix.settings import *  # noqa: F403

EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
EMAIL_FILE_PATH = os.path.join(DATA_DIR, "mail")  # noqa: F405
FETCH_ECB_RATES = False
