import type { Server } from "node:http";
import type { Socket } from "node:net";

/** A TLS connection takes about 60 kB. An API server keeps 25 open, and one more for each review in flight. */
export const maxConnections = 1000;

/**
 * The open connections of one server. Past the cap, the address that holds the most loses the one that it used least
 * recently, so that a flood closes its own connections and a new caller is never turned away.
 */
export class Connections {
  /** By address, then by port. The least recently used comes first. */
  readonly #open = new Map<string | undefined, Map<number | undefined, Socket>>();
  #count = 0;

  constructor(server: Server) {
    server.on("connection", (socket: Socket) => this.#add(socket));
    server.on("request", ({ socket: { remoteAddress, remotePort } }) => {
      const ofAddress = this.#open.get(remoteAddress);
      const socket = ofAddress?.get(remotePort);
      if (socket && ofAddress?.delete(remotePort)) ofAddress.set(remotePort, socket);
    });
  }

  /** Node's closeAllConnections misses a socket that has not finished its TLS handshake. */
  closeAll(): void {
    for (const ofAddress of this.#open.values()) for (const socket of ofAddress.values()) socket.destroy();
  }

  #add(socket: Socket): void {
    const { remoteAddress, remotePort } = socket;
    // It has no address if it was reset before we accepted it.
    if (!remoteAddress) return void socket.destroy();
    if (this.#count >= maxConnections) this.#closeOne();
    const ofAddress = this.#open.get(remoteAddress) ?? new Map<number | undefined, Socket>();
    const earlier = ofAddress.get(remotePort);
    // A caller can use one port twice only by dialling two of our addresses.
    if (earlier) this.#close(remoteAddress, remotePort, earlier);
    this.#open.set(remoteAddress, ofAddress.set(remotePort, socket));
    this.#count++;
    socket.once("close", () => this.#close(remoteAddress, remotePort, socket));
  }

  #closeOne(): void {
    const [address, ofAddress] = [...this.#open].reduce((most, next) => (next[1].size > most[1].size ? next : most));
    for (const [port, socket] of ofAddress) return this.#close(address, port, socket);
  }

  #close(address: string | undefined, port: number | undefined, socket: Socket): void {
    socket.destroy();
    const ofAddress = this.#open.get(address);
    if (ofAddress?.get(port) !== socket) return;
    ofAddress.delete(port);
    this.#count--;
    if (ofAddress.size === 0) this.#open.delete(address);
  }
}
