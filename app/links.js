// Follows the app's own links in this tab, without loading the app again. Streamlit redraws from the address on popstate.
if (!window.followLink) {
  const isOwn = (target) => /^[a-z]+(\?|$)/.test(target ?? "");
  const wantsNewTab = () => window.event?.ctrlKey || window.event?.metaKey || window.event?.shiftKey;

  window.followLink = (target) => {
    history.pushState({}, "", target.split("#")[0]);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
  };

  document.addEventListener("click", (event) => {
    const anchor = event.target.closest("a");
    const inChart = anchor?.getAttribute("xlink:href");
    const target = inChart ? decodeURI(inChart) : anchor?.getAttribute("href");
    if (isOwn(target)) {
      event.preventDefault();
      window.open(target);
    }
  });

  // A table is a canvas, and opens its links with this function.
  const open = window.open.bind(window);
  window.open = (target, ...rest) => (isOwn(target) && !wantsNewTab() ? window.followLink(target) : open(target, ...rest));
}
