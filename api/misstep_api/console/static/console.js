// Loaded before the page is drawn, so that the chosen theme does not flash.
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

async function copy(button) {
  const text = button.previousElementSibling;
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!navigator.clipboard) return getSelection().selectAllChildren(text);
  await navigator.clipboard.writeText(text.textContent);
  button.textContent = "Copied";
}

addEventListener("click", ({ target }) => {
  if (target.id === "theme") switchTheme();
  if (target.matches("[data-copy]")) copy(target);
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
