// Small tools for the other scripts. Text enters the page only as text nodes, so no name can become markup.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function elementOf(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return found;
}

/** @param {string} id */
function element(id) {
  return elementOf(id, HTMLElement);
}

/** @param {string} id */
function input(id) {
  return elementOf(id, HTMLInputElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {string[]} texts */
function listItems(texts) {
  return texts.map((text) => make("li", {}, text));
}

/** @param {number} count */
function grouped(count) {
  return count.toLocaleString("en");
}

/**
 * Takes the keyboard, a screen reader and the view to a heading.
 * @param {string} id
 */
function goTo(id) {
  element(id).focus({ preventScroll: true });
  element(id).scrollIntoView();
}

/**
 * The bytes that `tessera page` put in an element.
 * @param {string} id
 */
function embedded(id) {
  const text = atob(elementOf(id, HTMLScriptElement).text);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/**
 * Without content, the link is withdrawn.
 * @param {HTMLAnchorElement} link
 * @param {string} name
 * @param {BlobPart} [content]
 */
function offer(link, name, content) {
  URL.revokeObjectURL(link.href);
  // The example's files must not pass for a study's in the downloads folder.
  link.download = element("example-notice").hidden ? name : `example-${name}`;
  if (content === undefined) link.removeAttribute("href");
  else link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
}

/**
 * @param {string} name
 * @param {BlobPart} content
 */
function save(name, content) {
  const link = make("a", {});
  offer(link, name, content);
  link.click();
  // The browser fetches the content some time after the click.
  setTimeout(() => offer(link, name), 60_000);
}

/** @param {string} id Holds the plot, and has a button `save-ID`. */
function connectPlotSaving(id) {
  element(`save-${id}`).onclick = () => {
    save(`${id}.svg`, new XMLSerializer().serializeToString(element(id).children[0]));
  };
}
