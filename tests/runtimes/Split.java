import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Random;
import java.util.zip.Deflater;
import javax.tools.ToolProvider;

/**
 * Split SECONDS [HOW]: three methods share a thread's CPU time 50:30:20, by its own clock. It prints
 * "ready" first, so that a test can attach.
 */
public class Split {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final long SLICE_NS = 13_700_000;
    static volatile long sink;

    static long mix(long value) {
        for (long i = 0; i < 200; i++) value = value * 31 + value % 1009; // the hot line
        return value;
    }

    static void spin(long ns) {
        long until = THREADS.getCurrentThreadCpuTime() + ns;
        while (THREADS.getCurrentThreadCpuTime() < until)
            for (int i = 0; i < 100; i++) sink = mix(sink);
    }

    static void heavy() {
        spin(5 * SLICE_NS);
    }

    static void medium() {
        spin(3 * SLICE_NS);
    }

    static void light() {
        spin(2 * SLICE_NS);
    }

    static void plain(double seconds) {
        for (int i = 0; i < seconds * 1e9 / (10 * SLICE_NS); i++) {
            heavy();
            medium();
            light();
        }
    }

    static void compress(byte[] data) {
        Deflater deflater = new Deflater(9);
        deflater.setInput(data);
        deflater.finish();
        deflater.deflate(new byte[data.length]);
        deflater.end();
    }

    public static class Even implements Runnable {
        public void run() {
            spin(5 * SLICE_NS);
        }
    }

    public static class Odd implements Runnable {
        public void run() {
            spin(15 * SLICE_NS);
        }
    }

    /** Each class is unloaded before the next is loaded, and all its code with it. */
    static void unload(double seconds) throws Exception {
        URL[] path = {Split.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int i = 0; i < 2 * (int) (seconds * 1e9 / (20 * SLICE_NS)); i++) {
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                String name = i % 2 == 0 ? "Split$Even" : "Split$Odd";
                ((Runnable) loader.loadClass(name).getConstructor().newInstance()).run();
            }
            System.gc();
        }
    }

    /** Prints the share of the time in which the clock jumped, since the thread was interrupted. */
    static void countJumps(double seconds, int levels) {
        if (levels > 0) {
            countJumps(seconds, levels - 1);
            return;
        }
        long start = System.nanoTime(), last = start, taken = 0;
        for (long now = start; now - start < seconds * 1e9; now = System.nanoTime()) {
            if (now - last > 3000) taken += now - last;
            last = now;
        }
        System.out.println("taken " + taken / seconds / 1e7);
    }

    /** The JDK's own compiler at work. */
    static void compile(double seconds) {
        while (THREADS.getCurrentThreadCpuTime() < seconds * 1e9)
            ToolProvider.getSystemJavaCompiler()
                    .run(null, null, null, "-encoding", "UTF-8", "-d", "compiled", "Split.java");
    }

    static void work(double seconds, String how) throws Exception {
        byte[] data = new byte[200_000];
        new Random(1).nextBytes(data);
        switch (how) {
            case "library" -> {
                long until = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
                while (THREADS.getCurrentThreadCpuTime() < until) compress(data);
            }
            case "naps" -> {
                for (int i = 0; i < seconds * 100; i++) Thread.sleep(10);
            }
            case "spin" -> countJumps(seconds, 24);
            case "real" -> compile(seconds);
            case "unload" -> unload(seconds);
            default -> plain(seconds);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task =
                () -> {
                    try {
                        work(Double.parseDouble(arguments[0]), arguments[1]);
                    } catch (Exception error) {
                        throw new IllegalStateException(error);
                    }
                };
        Thread worker = new Thread(task, "order-processing-worker-№7");
        worker.start();
        System.out.println("ready");
        worker.join();
    }
}
