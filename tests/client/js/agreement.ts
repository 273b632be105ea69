// Compiles only if the module has what the declarations promise, and no more. The test supplies both files.

import * as actual from "./actual.js";
import type * as declared from "./declared.js";

type Differing<A, B> = Exclude<keyof A, keyof B> | Exclude<keyof B, keyof A>;
type None<Names extends never> = Names;

export type Exports = None<Differing<typeof actual, typeof declared>>;
export type OfClient = None<Differing<actual.Client, declared.Client>>;
export type OfRoom = None<Differing<actual.Room, declared.Room>>;

export const connect: typeof declared.connect = actual.connect;
export const client = (it: actual.Client): declared.Client => it;
export const room = (it: actual.Room): declared.Room => it;
export const error = (it: actual.ClientError): declared.ClientError => it;
