// The participant's page. The server holds all state; the page shows one screen at a time and times the response.
// Text is only ever assigned to textContent, so protocol text is never parsed as markup.

const REQUEST_TIMEOUT_MS = 20_000;
const RETRY_DELAY_MS = 1000;
const MAX_MILLISECONDS = 2 ** 31 - 1;
const MIN_SMOOTHED_WIDTH = 256; // a smaller frame is shown with square pixels, as an agent receives it
const KEY_CAPTIONS = { UP: "↑", DOWN: "↓", LEFT: "←", RIGHT: "→" };

const main = document.getElementById("main");
const progressBar = document.getElementById("progress");
const connectionStatus = document.getElementById("connection");
let text = { reconnecting: "…" };
let token = null;
let focusLossCount = 0;
addEventListener("blur", () => focusLossCount++);

function createElement(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function createButtonRow(buttons, className = "") {
  const row = createElement("div", `buttons ${className}`);
  row.append(...buttons);
  return row;
}

function waitForDelay(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

function waitForAnimationFrame() {
  return new Promise(requestAnimationFrame);
}

/** Send a request until the server answers it. Every request is idempotent, so a retry cannot duplicate a response. */
async function sendRequest(path, body) {
  for (;;) {
    try {
      const response = await fetch(`api/${path}`, {
        method: body ? "POST" : "GET",
        headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
        body: body && JSON.stringify(body),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      if (response.status < 500 && response.status !== 429) {
        const reply = await response.json();
        connectionStatus.textContent = "";
        return reply;
      }
    } catch (error) {
      console.warn(error);
    }
    connectionStatus.textContent = text.reconnecting;
    await waitForDelay(RETRY_DELAY_MS * (1 + Math.random()));
  }
}

/** Replace the page's content, and return the time of the display frame in which it first appears. */
async function paintElements(...elements) {
  await waitForAnimationFrame();
  main.replaceChildren(...elements);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  return waitForAnimationFrame();
}

/** Return the server's name for a key. A key that types no Latin letter is named by its position, in any layout. */
function getKeyName(event) {
  if (/^[a-z]$/i.test(event.key)) return event.key.toUpperCase();
  return event.code.replace(/^(Key|Digit|Numpad|Arrow)/, "").toUpperCase();
}

/**
 * Resolve with the first input that begins at or after `onsetTime`, as {index, time, device}.
 * `keyLists[index]` are the keys of `buttons[index]`. `frame`, if given, maps a click on `frame.image` to an index.
 */
function waitForInput(onsetTime, buttons, keyLists, frame = null) {
  const controller = new AbortController();
  const options = { signal: controller.signal };
  return new Promise((resolve) => {
    const acceptInput = (index, time, device) => {
      if (index < 0 || time < onsetTime) return;
      controller.abort();
      resolve({ index, time, device });
    };
    // A click is timed from its press, and a press that becomes a scroll is no click.
    let press = null;
    const acceptClick = (index, event) => {
      if (event.detail === 0) acceptInput(index, event.timeStamp, "keyboard");
      else if (press) acceptInput(index, press.timeStamp, press.pointerType === "mouse" ? "mouse" : "touch");
    };
    addEventListener("pointerdown", (event) => (press = event), options);
    buttons.forEach((button, index) => button.addEventListener("click", (event) => acceptClick(index, event), options));
    frame?.image.addEventListener("click", (event) => acceptClick(frame.findIndex(event), event), options);
    addEventListener(
      "keydown",
      (event) => {
        const keyName = getKeyName(event);
        const activatesButton = keyName === "SPACE" && event.target instanceof HTMLButtonElement;
        const index = keyLists.findIndex((keys) => keys.includes(keyName));
        if (index < 0 || activatesButton || event.ctrlKey || event.altKey || event.metaKey) return;
        event.preventDefault();
        if (!event.repeat) acceptInput(index, event.timeStamp, "keyboard");
      },
      options,
    );
  });
}

/** Show `paragraphs` above a button for each of `labels`, and return the index of the one that is chosen. */
async function showPrompt(paragraphs, labels, keyLists = [], hint = "") {
  const buttons = labels.map((label) => createElement("button", "", label));
  const onsetTime = await paintElements(...paragraphs, createButtonRow(buttons), createElement("p", "hint", hint));
  const input = waitForInput(onsetTime, buttons, keyLists);
  main.dataset.state = "prompt";
  const { index } = await input;
  main.dataset.state = "waiting";
  return index;
}

async function showFinalText(...paragraphs) {
  await paintElements(...paragraphs);
  main.dataset.state = "ended";
}

async function showNotice(notice) {
  if (notice.seconds === null) {
    await showPrompt([createElement("p", "", notice.text)], [text.proceed], [["SPACE"]], text.proceed_hint);
  } else {
    await paintElements(createElement("p", "feedback", notice.text));
    await waitForDelay(1000 * notice.seconds);
  }
}

function createControlButton({ label, keys }) {
  const button = createElement("button", "", label);
  if (keys.length && keys[0] !== label) button.append(createElement("kbd", "", KEY_CAPTIONS[keys[0]] ?? keys[0]));
  return button;
}

function findNearestButton(buttons, image, event) {
  const bounds = image.getBoundingClientRect();
  const distances = buttons.map(({ x }) => Math.abs(x - (event.clientX - bounds.left) / bounds.width));
  return distances.indexOf(Math.min(...distances));
}

/** Return the decoded image of a data URL, so that showing it takes no further time. */
async function loadFrame(source) {
  const image = Object.assign(new Image(), { className: "frame", alt: text.frame, draggable: false, src: source });
  await image.decode();
  image.classList.toggle("enlarged", image.naturalWidth < MIN_SMOOTHED_WIDTH);
  return image;
}

/** Show `image` until the next `paintElements` would end it after `seconds`, to the nearest display frame. */
async function showTimedFrame({ instruction, seconds }, image) {
  const onsetTime = await paintElements(createElement("p", "instruction", instruction), image);
  main.dataset.state = "timed";
  let time = onsetTime;
  let frameInterval = 0;
  // `paintElements` takes two display frames.
  while (time + 2.5 * frameInterval < onsetTime + 1000 * seconds) {
    const nextTime = await waitForAnimationFrame();
    frameInterval = Math.min(frameInterval || Infinity, nextTime - time);
    time = nextTime;
  }
}

/** Show everything in `screen`, and return the body of the response request. */
async function collectResponse(screen, isResumed) {
  const { controls, preceding } = screen;
  const [image, ...precedingImages] = await Promise.all([screen, ...preceding].map(({ frame }) => frame && loadFrame(frame)));
  progressBar.value = screen.progress;
  progressBar.hidden = false;
  focusLossCount = 0;
  for (const [index, display] of preceding.entries()) {
    if (display.frame) {
      await showTimedFrame(display, precedingImages[index]);
    } else {
      const countBeforeNotice = focusLossCount;
      await showNotice(display);
      focusLossCount = countBeforeNotice; // a participant may leave the page during a break
    }
  }

  const isSelectable = controls.buttons.some(({ x }) => x !== null);
  image.classList.toggle("selectable", isSelectable);
  const buttons = controls.buttons.map(createControlButton);
  const onsetTime = await paintElements(
    createElement("p", "instruction", screen.instruction),
    image,
    createButtonRow(buttons, `controls ${controls.kind}`),
    createElement("p", "hint", controls.hint),
  );
  if (!document.hasFocus()) focusLossCount ||= 1;
  const frame = isSelectable ? { image, findIndex: (event) => findNearestButton(controls.buttons, image, event) } : null;
  const pendingInput = waitForInput(onsetTime, buttons, controls.buttons.map(({ keys }) => keys), frame);
  Object.assign(main.dataset, { state: "response", number: screen.number });
  const input = await pendingInput;
  main.dataset.state = "waiting";
  return {
    number: screen.number,
    control: input.index,
    milliseconds: Math.min(input.time - onsetTime, MAX_MILLISECONDS),
    device: input.device,
    focus_losses: focusLossCount,
    resumed: isResumed,
  };
}

async function showCompletion({ debriefing, code, url }) {
  progressBar.value = 1;
  const paragraphs = [createElement("p", "", text.complete), createElement("p", "", debriefing)];
  if (code) paragraphs.push(createElement("p", "", text.completion_code), createElement("p", "code", code));
  if (!url) return showFinalText(...paragraphs);
  if (debriefing || code) await showPrompt(paragraphs, [text.proceed]);
  else await showFinalText(...paragraphs);
  location.assign(url);
}

/** Return localStorage or, where the browser forbids it, a substitute that lasts until a reload. */
function getTokenStorage() {
  try {
    return localStorage ?? {};
  } catch {
    return {};
  }
}

/** Resume this browser's session or ask for consent, and return the server's reply with `isResumed`. */
async function startSession(study) {
  const identifier = study.id_parameter && (new URLSearchParams(location.search).get(study.id_parameter) ?? "").trim();
  if (study.id_parameter && !identifier) return { refusal: "missing_identifier" };
  const storage = getTokenStorage();
  const storageKey = `wuglab ${study.run} ${identifier}`;
  token = storage[storageKey] ?? null;
  if (token) {
    const reply = await sendRequest("session");
    if (reply.refusal !== "unknown_token") return { ...reply, isResumed: true };
  }
  if (study.is_full) return { refusal: "full" };
  const choice = await showPrompt([createElement("p", "", study.consent)], [text.agree, text.decline]);
  if (choice !== 0) return { refusal: "declined" };
  // Another tab may have joined while the consent form was shown.
  token = storage[storageKey] ??= study.token;
  return sendRequest("session", { consent: true, identifier });
}

async function runStudy() {
  const study = await sendRequest("study");
  text = study.text;
  document.title = text.title;
  Object.assign(document.documentElement, { lang: study.language, dir: study.direction });
  progressBar.ariaLabel = text.progress;
  let reply = await startSession(study);
  while (reply.screen) {
    reply = await sendRequest("response", await collectResponse(reply.screen, Boolean(reply.isResumed)));
  }
  if (reply.completion) await showCompletion(reply.completion);
  else await showFinalText(createElement("p", "", text[reply.refusal] ?? text.missing_identifier));
}

runStudy();
