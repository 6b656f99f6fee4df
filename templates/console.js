// The bench and a plan follow the service; a view that has lost it says so, rather than show an old verdict as new.
for (const live of document.querySelectorAll("[data-from]")) {
  let shown;
  const follow = async () => {
    let connected = false;
    try {
      const response = await fetch(live.dataset.from, { signal: AbortSignal.timeout(8000) });
      if (response.redirected) return location.reload();
      connected = response.ok;
      const html = await response.text();
      if (connected && html !== shown) live.innerHTML = shown = html;
    } catch {}
    live.classList.toggle("stale", !connected);
    document.getElementById("lost").hidden = connected;
    setTimeout(follow, 1000);
  };
  setTimeout(follow, 1000);
}

for (const zone of document.querySelectorAll(".drop")) {
  const input = zone.querySelector("input");
  zone.addEventListener("dragover", event => { event.preventDefault(); zone.classList.add("over"); });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", event => {
    event.preventDefault();
    zone.classList.remove("over");
    input.files = event.dataTransfer.files;
    if ("submit" in zone.dataset) input.form.requestSubmit();
  });
}
