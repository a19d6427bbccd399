/** The status JSON. `gate/answer/status.rs` describes it. */
interface Status {
  room: string;
  state: string;
  position: number | null;
  waiting: number;
  eta_seconds: number | null;
  poll_after_seconds: number | null;
  paused: boolean;
  lane?: string;
  others_first?: number;
  challenge?: Challenge;
  reason?: string;
  opens_in_seconds?: number;
  closes_in_seconds?: number;
  may_sell_out?: boolean;
  message?: string;
  reference?: string;
  joined_at?: number;
  board?: Bookmark;
}

/** `gate/routes/board.rs` and `gate/answer/status.rs` describe these three. */
interface Board {
  state: string;
  waiting: number;
  paused: boolean;
  message?: string;
  overloaded?: boolean;
  progress: Progress;
}

interface Bookmark {
  quiet_seconds: number;
  has_lanes?: boolean;
  progress: Progress;
}

interface Progress {
  at: number;
  edition: number;
  entered: number;
  moved: number;
}

interface Challenge {
  provider: string;
  site_key: string;
}

/** `ScriptData` in `gate/answer/page.rs` describes it. */
interface PageData {
  status: Status;
  routes: string;
  keep: number;
  recheck: number;
  first?: number;
  opens_in?: number;
  facts?: string[];
  onward?: string;
  login?: string;
  posted?: boolean;
}

/** `scene.rs` describes it. */
interface Scene {
  name: string;
  when: string;
  headline?: string;
  pace: "told" | "soon" | "slowly" | "never";
  link?: string;
  is_state?: boolean;
}

/** What the three providers' scripts have in common. */
interface WidgetApi {
  render(container: HTMLElement, options: object): unknown;
  reset(widget: unknown): void;
}

/** The bundled script is a function, and `bundle.rs` calls it with this argument. */
declare const given: {
  tag: string;
  words: Record<string, string>;
  scenes: Scene[];
  notices: [word: string, when: string][];
};
