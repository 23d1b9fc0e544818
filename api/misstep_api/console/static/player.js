// Steps through a trace. Without this script every step is still a link.
const PLAY_MILLISECONDS = 1200;

const player = document.getElementById("player");
const list = document.getElementById("steps");
const detail = document.getElementById("detail");
const playButton = document.getElementById("play");
const fetchSize = Number(player.dataset.fetch);
const fetched = new Map();
let position = Number(detail.firstElementChild.dataset.panel);
let timer = null;

const linkTo = (wanted) => list.querySelector(`[data-position="${wanted}"]`);

async function fetchPanels(first) {
  const reply = await fetch(`${player.dataset.panels}?first=${first}`, { redirect: "error" });
  if (!reply.ok) throw new Error(reply.statusText);
  // The server has escaped the trace's text, and a parsed document runs no script.
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

async function panelOf(wanted) {
  const first = wanted - (wanted % fetchSize);
  if (!fetched.has(first)) fetched.set(first, fetchPanels(first));
  return (await fetched.get(first)).querySelector(`[data-panel="${wanted}"]`).cloneNode(true);
}

function highlight(row) {
  const focused = list.contains(document.activeElement);
  for (const old of list.querySelectorAll("[aria-current]")) {
    old.removeAttribute("aria-current");
    old.tabIndex = -1;
  }
  row.setAttribute("aria-current", "step");
  row.tabIndex = 0;
  if (focused) row.focus({ preventScroll: true });
  document.querySelector(".lanes .chosen")?.classList.remove("chosen");
  document.querySelector(`.lanes [data-position="${row.dataset.position}"]`)?.classList.add("chosen");
  const top = row.offsetTop - list.scrollTop;
  if (top < 0 || top + row.offsetHeight > list.clientHeight) list.scrollTop = row.offsetTop - list.clientHeight / 2;
}

async function show(wanted) {
  const link = linkTo(wanted);
  if (!link) return pause();
  if (!link.matches(".row")) return location.assign(link.href);
  position = wanted;
  highlight(link);
  try {
    const panel = await panelOf(wanted);
    if (position !== wanted) return;
    detail.replaceChildren(panel);
    detail.scrollTop = 0;
    history.replaceState(null, "", link.href);
  } catch {
    // The full page says what is wrong.
    location.assign(link.href);
  }
}

function pause() {
  clearInterval(timer);
  timer = null;
  playButton.textContent = "Play";
  playButton.ariaPressed = "false";
}

function togglePlay() {
  if (timer) return pause();
  if (!linkTo(position + 1)) show(Number(list.querySelector(".row").dataset.position));
  timer = setInterval(() => show(position + 1), PLAY_MILLISECONDS);
  playButton.textContent = "Pause";
  playButton.ariaPressed = "true";
}

function move(by) {
  pause();
  show(position + by);
}

const back = () => move(-1);
const forward = () => move(1);
document.getElementById("back").onclick = back;
document.getElementById("forward").onclick = forward;
playButton.onclick = togglePlay;

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select")) return;
  const inList = list.contains(event.target) ? { ArrowUp: back, ArrowDown: forward, " ": togglePlay } : {};
  const action = { ArrowLeft: back, k: back, ArrowRight: forward, j: forward, p: togglePlay, ...inList }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("click", (event) => {
  const target = event.target.closest("[data-position]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const wanted = Number(target.dataset.position);
  if (linkTo(wanted)) {
    event.preventDefault();
    move(wanted - position);
    if (!player.contains(target)) detail.scrollIntoView({ block: "nearest" });
  } else if (target.dataset.step) {
    location.search = new URLSearchParams({ step: target.dataset.step });
  }
});

highlight(linkTo(position));
