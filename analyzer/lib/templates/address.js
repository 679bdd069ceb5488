// What the reader has chosen. It lives in the page's address, so Back, a reload and a link all give the same view.
/* exported address */
"use strict";

const address = {
  choices: new URLSearchParams(),
  show() {},

  get: (name) => address.choices.get(name),

  /** A value of null is the default, and leaves the address. */
  set(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) address.choices.delete(name);
      else address.choices.set(name, value);
    }
    history.replaceState(null, "", `#${address.choices}`);
    address.show();
  },

  /** Calls `show` now, and whenever a choice changes. */
  follow(show) {
    const read = () => {
      address.choices = new URLSearchParams(location.hash.slice(1));
      show();
    };
    address.show = show;
    addEventListener("hashchange", read);
    // A browser may put its own memory of the controls back, after the scripts have run.
    addEventListener("pageshow", read);
    read();
  },
};
