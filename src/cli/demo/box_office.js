// Makes the hall one stop for the Tab key, so that Buy is the next. The arrow keys move between seats.

const hall = /** @type {HTMLElement} */ (document.querySelector(".hall"));
const seats = [...hall.querySelectorAll("button")];
const perRow = Number(hall.dataset.perRow);
/** @type {Record<string, number | undefined>} */
const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow };

const lastPressed = seats.find((seat) => `#${seat.id}` === location.hash);
let current = lastPressed ?? seats.find((seat) => seat.className === "free") ?? seats[0];
for (const seat of seats) seat.tabIndex = seat === current ? 0 : -1;
lastPressed?.focus();

hall.addEventListener("focusin", (event) => {
  current.tabIndex = -1;
  current = /** @type {HTMLButtonElement} */ (event.target);
  current.tabIndex = 0;
});

hall.addEventListener("keydown", (event) => {
  const step = steps[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  seats[seats.indexOf(current) + step]?.focus();
});
