// The theme searches in a web worker, which browsers refuse to start from a local file. This runs it in a hidden frame.
// Unless a script of this name is listed, the theme loads one from the network.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(src) {
      super();
      const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
      const scope = frame.contentWindow;
      scope.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      const loaded = new Promise((onload) => {
        scope.document.head.append(Object.assign(scope.document.createElement("script"), { src, onload }));
      });
      this.postMessage = (data) => loaded.then(() => scope.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
