// Goes before a report's own scripts. It uses the page as a person would, and leaves what it saw
// in the page's title, for `chromium --dump-dom` to print.
const probe = { errors: [] };
addEventListener("error", (event) => probe.errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => probe.errors.push(event.blockedURI));

addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  const press = (title) => all("button").find((button) => button.textContent === title).click();
  const style = (selector) => getComputedStyle(document.querySelector(selector));
  try {
    probe.sections = all("section").map((section) => section.id);
    probe.findings = texts(".finding .kind");
    probe.types = texts("#heap .legend .name");
    probe.megablocks = all(".map div").length;
    probe.paper = style(".card").backgroundColor;
    probe.inks = ["body", ".hint", "h1", "nav a"].map((selector) => style(selector).color);
    press("By retainer");
    probe.retainers = texts("#heap .legend .name");
    for (const node of all(".chart, .frame, .map div").slice(0, 200))
      node.dispatchEvent(new PointerEvent("pointermove", { clientX: 300, clientY: 300 }));
    probe.tip = document.getElementById("tip").textContent;
    const search = document.querySelector("input");
    if (search) {
      search.value = "thunk";
      search.dispatchEvent(new Event("input"));
      probe.matched = document.getElementById("matched").textContent;
      all(".frame").at(-1).click();
      probe.aboveWhenZoomed = all(".frame.above").length;
      press("Reset zoom");
      probe.aboveAfterReset = all(".frame.above").length;
    }
    probe.text = document.querySelector("main").innerText.slice(0, 100000);
    probe.notNumbers = /NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML);
    probe.overflow = document.documentElement.scrollWidth > innerWidth;
    probe.foreign = all("img, link, iframe, [src], [onerror]").length + ("hacked" in window);
    probe.requests = performance.getEntriesByType("resource").length;
  } catch (error) {
    probe.errors.push(String(error));
  }
  document.title = `probe:${encodeURIComponent(JSON.stringify(probe))}`;
});
