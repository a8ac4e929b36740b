// Lays each message out in a frame without scripts, and collects the text that is drawn.
// It asks the browser for styles and geometry, so it shares no rules with mailweir's reader.

function isDrawn(node, view) {
  const element = node.parentElement;
  const style = view.getComputedStyle(element);
  if (style.visibility !== "visible" || parseFloat(style.fontSize) <= 1) return false;
  const painted = style.backgroundClip === "text" || style.textShadow !== "none";
  if (/^rgba\(.*, 0\)$/.test(style.color) && !painted) return false;
  // A control draws its own text, which has no box of its own.
  const control = element.closest("textarea, select");
  const range = node.ownerDocument.createRange();
  range.selectNodeContents(node);
  let {left, top, right, bottom} = (control || range).getBoundingClientRect();
  [left, top] = [Math.max(left, 0), Math.max(top, 0)];
  for (let outer = element; outer; outer = outer.parentElement) {
    const around = view.getComputedStyle(outer);
    if (around.opacity === "0") return false;
    const clips = around.display !== "inline" && !["HTML", "BODY"].includes(outer.tagName);
    const box = outer.getBoundingClientRect();
    // Text in a box that scrolls can be reached, if the box has any size.
    const cut = (overflow, size) => overflow === "hidden" || (overflow !== "visible" && size <= 1);
    if (clips && cut(around.overflowX, box.width)) {
      [left, right] = [Math.max(left, box.left), Math.min(right, box.right)];
    }
    if (clips && cut(around.overflowY, box.height)) {
      [top, bottom] = [Math.max(top, box.top), Math.min(bottom, box.bottom)];
    }
  }
  return right - left > 1 && bottom - top > 1;
}

function drawnText(frame) {
  const page = frame.contentDocument;
  const walker = page.createTreeWalker(page, NodeFilter.SHOW_TEXT);
  const unseen = [];
  const inControls = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.data.trim() || node.parentElement.closest("style")) continue;
    if (!isDrawn(node, frame.contentWindow)) unseen.push(node);
    else if (node.parentElement.closest("textarea")) inControls.push(node.data);
  }
  for (const button of page.querySelectorAll("input[type=submit i], input[type=button i]")) {
    if (button.checkVisibility()) inControls.push(button.getAttribute("value") || "");
  }
  for (const node of unseen) node.data = "";
  return [page.documentElement.innerText, ...inControls].join("\n");
}

const texts = [];
MESSAGES.forEach((html, index) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-same-origin";
  frame.style = "width: 1000px; height: 800px";
  document.body.append(frame);
  frame.getBoundingClientRect();  // Gives the frame its size before any media query is asked.
  // Written, not given as srcdoc, which would never be laid out in quirks mode.
  frame.contentDocument.write(html);
  frame.contentDocument.close();
  texts[index] = drawnText(frame);
  frame.remove();
});
document.getElementById("out").textContent = JSON.stringify(texts);
