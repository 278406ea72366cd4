// Keeps many small objects alive and does little, so that collecting them is what uses the CPU.
public class Churn {
    Churn next;

    public static void main(String[] args) throws InterruptedException {
        Churn[] lists = new Churn[64];
        for (int i = 0; i < 200_000; i++) {
            Churn head = new Churn();
            head.next = lists[i % lists.length];
            lists[i % lists.length] = head;
        }
        System.out.println("ready");
        while (lists[0] != null) {
            System.gc();
            Thread.sleep(200);
        }
    }
}
