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

  // Streamlit's own menu would leave the old page in the history without its parameters, for Back to return to.
  const followMenu = (event) => {
    const entry = event.target.closest("[data-testid=stSidebarNavLink]");
    if (entry && !wantsNewTab()) {
      event.preventDefault();
      event.stopPropagation();
      window.followLink(entry.pathname);
    }
  };
  document.addEventListener("click", followMenu, { capture: true });

  // Going to another page, Streamlit drops any parameter that is named like a control of the page that it leaves. So
  // once the new page has its title, ask for the whole address again.
  const title = () => document.querySelector("h1")?.textContent;
  let watcher;
  addEventListener("popstate", () => {
    const wanted = new URL(location.href);
    watcher?.disconnect();
    if (!wanted.search || wanted.pathname.endsWith(`/${title()?.toLowerCase()}`)) return;
    watcher = new MutationObserver(() => {
      if (!wanted.pathname.endsWith(`/${title()?.toLowerCase()}`)) return;
      watcher.disconnect();
      if (location.search !== wanted.search) {
        history.replaceState({}, "", wanted);
        dispatchEvent(new PopStateEvent("popstate"));
      }
    });
    watcher.observe(document.body, { childList: true, characterData: true, subtree: true });
  });

  // Streamlit reports no click on a chart that takes a lasso. Such a chart names the page of its points in `meta`.
  const openPoint = ({ points: [point] }) =>
    window.open(`${point.data.meta.page}?id=${encodeURIComponent(point.customdata)}`);
  document.addEventListener("pointerdown", (event) => {
    const chart = event.target.closest(".js-plotly-plot");
    if (chart?.data?.[0]?.meta?.page) {
      chart.removeListener("plotly_click", openPoint);
      chart.on("plotly_click", openPoint);
    }
  });

  // A table is a canvas, and opens its links with this function.
  const open = window.open.bind(window);
  window.open = (target, ...rest) => (isOwn(target) && !wantsNewTab() ? window.followLink(target) : open(target, ...rest));
}
