// Every page works as plain HTML. This adds dropping, progress, refusals that keep what was typed, and live lists.
const RENEW_MS = 2000;
const NO_ANSWER = "The service did not answer. Check the connection, then try again.";
const SIGNED_OUT = '<p role="alert">Your sign-in has ended. <a href="">Sign in again</a> to see what is new.</p>';
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const load = (url) => fetch(url, { headers: { Accept: "text/html" } });

// Forms

document.addEventListener("submit", async (event) => {
  const form = event.target;
  // A field named "method", as the training form has, hides form.method.
  if (form.getAttribute("method") !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.querySelector("[role=alert]")?.remove();
  const status = element("p", { className: "status", role: "status" });
  form.append(status);
  form.ariaBusy = "true";
  const answer = await post(form, status);
  form.ariaBusy = null;
  status.remove();
  const page = parse(answer.responseText);
  const dialog = form.closest("dialog");
  if (answer.status === 401 && !dialog) askForKey(page, form);
  else if (answer.status !== 200) refuse(form, reasonIn(page, answer.status));
  else if (dialog) dialog.close("signed in");
  else if (page.querySelector("[data-keep]")) keepAndShow(answer.responseText);
  else location.assign(answer.responseURL);
});

// Not fetch, which cannot tell how much of an upload has gone.
function post(form, status) {
  const bar = element("progress");
  const stage = element("span", { textContent: "Working…" });
  status.append(bar, stage);
  const request = new XMLHttpRequest();
  const hasFiles = form.enctype === "multipart/form-data";
  if (hasFiles) {
    request.upload.onprogress = ({ loaded, total }) => {
      bar.value = loaded / total;
      stage.textContent = `Sending, ${Math.floor((100 * loaded) / total)}%`;
    };
    request.upload.onload = () => {
      bar.removeAttribute("value");
      stage.textContent = "Reading the file…";
    };
  }
  request.open("POST", form.action);
  request.setRequestHeader("Accept", "text/html");
  request.send(hasFiles ? new FormData(form) : new URLSearchParams(new FormData(form)));
  return new Promise((resolve) => (request.onloadend = () => resolve(request)));
}

// A proxy's refusal is not one of our pages.
function reasonIn(page, status) {
  if (status === 0) return NO_ANSWER;
  const fromProxy = status === 413 ? "The file is larger than the server in front of herdcast allows." : NO_ANSWER;
  return page.querySelector("[role=alert]")?.textContent ?? `${fromProxy} (Status ${status})`;
}

function refuse(form, reason) {
  const alert = element("p", { role: "alert", textContent: reason });
  form.append(alert);
  for (const label of form.querySelectorAll("details label")) {
    if (reason.includes(`“${label.textContent.trim().split("\n")[0]}”`)) label.closest("details").open = true;
  }
  alert.scrollIntoView({ block: "nearest" });
}

// The sign-in ended while the form was being filled in. It is sent again once there is a new one.
function askForKey(page, form) {
  const signIn = page.querySelector("main form");
  delete signIn.dataset.plain;
  const dialog = element("dialog");
  dialog.append(signIn);
  dialog.onclose = () => {
    dialog.remove();
    if (dialog.returnValue) form.requestSubmit();
  };
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) print();
});

// Dropped files

for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault(); // A file that misses its card would otherwise be opened in place of the page.
    const form = event.target.closest?.("form:has([type=file])");
    form?.classList.toggle("over", name === "dragover");
    if (form && name === "drop" && !form.ariaBusy) take(form, event.dataTransfer.files);
  });
}

function take(form, files) {
  form.querySelector("[type=file]").files = files;
  const weights = [...form.querySelectorAll("[name^='weight:']")];
  if (weights.length && !weights.some((weight) => weight.value.trim())) weights[0].focus();
  else form.requestSubmit();
}

// A file's ranking is not stored on the service, so it is kept in the tab's history, where Back finds it.

const opened = { path: location.pathname, title: document.title, main: document.querySelector("main") };

function keepAndShow(html) {
  try {
    history.pushState({ html }, "", "/ranking");
  } catch {
    history.pushState(null, "", "/ranking"); // More than the browser will keep.
  }
  show(html);
  scrollTo(0, 0);
}

function show(html) {
  const page = parse(html);
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
}

addEventListener("popstate", () => {
  if (location.hash) return;
  if (history.state?.html) return show(history.state.html);
  if (location.pathname !== opened.path) return location.reload();
  document.title = opened.title;
  document.querySelector("main").replaceWith(opened.main);
});
if (history.state?.html && document.querySelector("[data-kept]")) show(history.state.html);

// Parts that load by themselves

for (const part of document.querySelectorAll("[data-load]")) {
  load(part.dataset.load)
    .then(async (answer) => parse(await answer.text()).querySelector("#part, [role=alert]"))
    .catch(() => null)
    .then((found) => part.replaceChildren(found ?? NO_ANSWER));
}

// Only the lists are renewed, since a reload would lose a file that has been chosen.
async function renew(shown) {
  const live = document.querySelector("[data-live]");
  const answer = live && !document.hidden && (await load(live.dataset.live).catch(() => null));
  if (answer?.status === 205) return location.reload();
  let html = answer?.status === 401 ? SIGNED_OUT : shown;
  if (answer?.ok) html = await answer.text().catch(() => shown);
  if (html !== shown) live.replaceChildren(...parse(html).body.childNodes);
  const phasing = document.getElementById("phasing");
  const stage = document.querySelector(".status span");
  if (phasing && stage) stage.textContent = `Phasing the reference, ${phasing.dataset.progress}…`;
  setTimeout(renew, RENEW_MS, html);
}
setTimeout(renew, RENEW_MS);
