// A sound and a notification when the turn comes, for a visitor who has asked for them.

import { words } from "./given.js";

/** In seconds. */
const CHIME = 0.8;

let isAlertOn = false;
/** @type {AudioContext | undefined} */
let audio;

/**
 * Browsers allow both only after a click, and forget it on a reload. So the choice is not stored.
 * @param {HTMLElement} button
 */
export function toggleAlert(button) {
  isAlertOn = !isAlertOn;
  button.textContent = isAlertOn ? words.alert_on : words.alert;
  if (!isAlertOn) return;
  if (window.AudioContext) audio = audio || new AudioContext();
  if (window.Notification) Notification.requestPermission();
}

/** Returns for how many seconds the page must stay, for the sound to be heard. */
export function ring() {
  if (!isAlertOn) return 0;
  try {
    if (audio) chime(audio);
    const notification = new Notification(words.admitted);
    notification.onclick = () => window.focus();
  } catch (noNotifications) {
    // Phones allow them only from a service worker.
  }
  return CHIME;
}

/** @param {AudioContext} audio */
function chime(audio) {
  const tone = audio.createOscillator();
  const volume = audio.createGain();
  const now = audio.currentTime;
  audio.resume();
  tone.frequency.value = 880;
  volume.gain.setValueAtTime(0.4, now);
  volume.gain.linearRampToValueAtTime(0, now + CHIME);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(now + CHIME);
}
