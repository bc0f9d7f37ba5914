// Keys for the review, and the way back into a session. All else works without this script.
"use strict";

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  for (const control of document.querySelectorAll("[aria-keyshortcuts]")) {
    if (control.getAttribute("aria-keyshortcuts") === event.key.toLowerCase()) control.click();
  }
});

// Unlike a cookie, this storage belongs to one port.
const home = document.body.dataset.home;
const door = document.querySelector(".door");
if (home) {
  localStorage.setItem("home", home);
} else if (door && localStorage.getItem("home")) {
  const earlier = localStorage.getItem("home");
  localStorage.removeItem("home");
  if (!door.querySelector("[role=alert]")) location.replace(earlier);
}
document.querySelector("form[action$=sign-out]")?.addEventListener("submit", () => {
  localStorage.removeItem("home");
});
