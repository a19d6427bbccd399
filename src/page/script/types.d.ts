/** The status JSON. `visitor/status.rs` describes it. */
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
}

interface Challenge {
  provider: string;
  site_key: string;
}

/** `ScriptData` in `visitor/page.rs` describes it. */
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

/** What `contact.js` lends to `check.js`, on the element that loads it. */
type Lent = [
  visit: { status: Status },
  ask: (route: string, method: string, body: string) => Promise<Status>,
  poll: (question: () => Promise<Status>) => Promise<void>,
];

/** What the three providers' scripts have in common. */
interface WidgetApi {
  render(container: HTMLElement, options: object): unknown;
  reset(widget: unknown): void;
}

/** `bundle.rs` passes these in. */
declare const SCENES: Scene[];
declare const NOTICES: [word: string, when: string][];
declare const CHECK: string;
declare const TAG: string;
declare const WORDS: Record<string, string>;
